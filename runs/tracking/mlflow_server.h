// An installed MLflow's own server, run on loopback for as long as this object lives.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/system/process.h"

namespace delta::ml {

// The `mlflow` on the PATH. Throws, with how to install one, if there is none.
std::filesystem::path find_mlflow();

class MlflowServer {
 public:
  struct Settings {
    std::filesystem::path program;
    std::filesystem::path folder;  // holds the artifacts, and the database unless a store is named
    std::optional<std::string> store;
    int port = 0;
  };

  // Returns once the server answers.
  explicit MlflowServer(Settings settings);
  ~MlflowServer();
  MlflowServer(const MlflowServer&) = delete;
  MlflowServer& operator=(const MlflowServer&) = delete;

  std::string uri() const;
  // Throws, with the server's last words, if it has ended.
  void check_running();

 private:
  void launch();
  void wait_until_answering();
  void stop();
  std::string last_words() const;

  Settings settings_;
  // Its output, in a file without a name, since it may repeat a database's password.
  OpenFile output_ = OpenFile::temporary_in("/tmp");
  std::optional<ChildProcess> process_;
};

}  // namespace delta::ml
