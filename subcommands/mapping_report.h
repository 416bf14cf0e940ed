// What `delta classify` and `delta evaluate` print: files as they appear and then tables, or with --json one object.
#pragma once

#include "ml/prediction/classify.h"
#include "subcommands/command.h"

namespace delta::cli {

class MappingReport {
 public:
  explicit MappingReport(const Invocation& invocation) : as_json_(invocation.has("--json")) {}

  void add_file(const std::filesystem::path& path);
  // `tables` follow the names of the files in the text form. Throws afterwards if an image has failed.
  void finish(const ml::BatchOutcome& outcome, const imagery::ClassTable& classes, const std::string& tables) const;

 private:
  bool as_json_;
  std::vector<std::string> files_;
};

}  // namespace delta::cli
