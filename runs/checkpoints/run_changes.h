// What differs between a run as it was and the command that resumes it, and the config to go on with.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "runs/checkpoints/checkpoint.h"

namespace delta::ml {

// For RunTerms::asked. Call it before the plan is written into the config.
config::Value asked_in(const config::Config& config);

// For a run that has no checkpoint: the given config, over the run's own if no configs or data are named.
config::Config config_to_start_again(const std::filesystem::path& run_folder, config::Config given, bool names_configs);

// A key has changed if it is given another value than the run has, or if the configs no longer set it. A flag need
// not be repeated. Paths are judged by what their files hold.
class RunChanges {
 public:
  // Throws at a change that no run can go on with. Keeps a reference to the checkpoint's terms.
  RunChanges(const Checkpoint& checkpoint, const config::Config& given, bool names_configs);

  // The run's own, with the changes and with the given incidental keys. Nothing in it is planned again.
  const config::Config& config() const { return config_; }
  const config::Value& asked() const { return asked_; }
  bool any() const { return !lines_.empty() || !length_lines_.empty(); }
  bool any_but_length() const { return !lines_.empty(); }
  bool changes_network() const { return keys_.contains(kNetworkKey); }

  // Once the data has been read and the length is known. Lists the changes: as an error if one needs --allow-changes
  // and lacks it, and otherwise as a note. Then drops from the checkpoint what they have made meaningless.
  void accept(Checkpoint& checkpoint, const DataFingerprints& data, const TrainingPlan& plan, bool allow_changes);
  std::vector<std::string> lines() const;

 private:
  static constexpr const char* kNetworkKey = "train.network";

  void change(const config::Schema::Entry& entry, const config::Value& before, const config::Value& now);
  void compare_networks(const config::Config& given, const Model& model, bool names_configs);
  void check_classes(const Model& model) const;
  void adapt(Checkpoint& checkpoint, const Callbacks& callbacks, bool has_other_validation) const;

  const RunTerms& terms_;
  config::Config stored_;
  config::Config config_;
  config::Value asked_;
  std::set<std::string> keys_;
  std::vector<std::string> lines_;
  // Those that need no --allow-changes if they make the run longer.
  std::vector<std::string> length_lines_;
};

}  // namespace delta::ml
