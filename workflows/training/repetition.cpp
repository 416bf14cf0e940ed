#include "workflows/training/repetition.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/wording.h"
#include "runs/folder/run_files.h"

namespace delta::ml {

std::string fingerprint_of_first_weights(const Network& network) {
  if (!network.given_weights) return {};
  Fingerprint fingerprint;
  for (const auto& [name, weight] : *network.given_weights) fingerprint.add(name).add(weight.values);
  return fingerprint.text();
}

void warn_if_no_repetition(const std::vector<std::filesystem::path>& configs, const Preparation& prepared) {
  for (const std::filesystem::path& file : configs) {
    const std::optional<RunRecord> record =
        file.filename() == kRunConfigName ? read_record(file.parent_path()) : std::nullopt;
    if (!record) continue;
    std::vector<std::string> others;
    for (const DataSummary& now : summarise(prepared.data)) {
      const auto then = std::ranges::find(record->data, now.purpose, &DataSummary::purpose);
      if (then == record->data.end() || then->fingerprint != now.fingerprint) others.push_back(now.purpose + " data");
    }
    if (record->first_weights != fingerprint_of_first_weights(prepared.plan.recipe.network))
      others.emplace_back("first weights");
    if (others.empty()) continue;
    log::warning(fmt::format("this does not repeat the run of '{}', which had other {}", file.string(),
                             join(others, " and other ")),
                 "to repeat it, put back the files that it read");
  }
}

}  // namespace delta::ml
