// An installed MLflow's own server, run on loopback for as long as this object lives.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace delta::ml {

// The `mlflow` on the PATH. Throws, with how to install one, if there is none.
std::filesystem::path find_mlflow();

// `wanted` if nothing on loopback has it; any free port for 0.
std::optional<int> free_port(int wanted);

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
  bool has_ended();
  void stop();
  std::string last_words() const;

  Settings settings_;
  // Its output, in a file without a name, since it may repeat a database's password.
  std::unique_ptr<FILE, int (*)(FILE*)> output_{std::tmpfile(), std::fclose};
  pid_t process_ = 0;  // also the group of its workers
};

}  // namespace delta::ml
