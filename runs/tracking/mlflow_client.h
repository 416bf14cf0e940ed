// Calls to an MLflow server's REST interface. A client serves one thread at a time, and tries each call once.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/value.h"
#include "runs/tracking/mlflow_settings.h"

namespace delta::ml {

class MlflowFailure : public Error {
 public:
  using Error::Error;

  std::string code;        // MLflow's own, such as RESOURCE_DOES_NOT_EXIST
  bool may_pass = false;   // the server is down, slow or busy, and did not refuse
  double asked_pause = 0;  // seconds, from Retry-After

  bool is_unknown_id() const { return code == "RESOURCE_DOES_NOT_EXIST" || code == "INVALID_PARAMETER_VALUE"; }
};

class MlflowClient {
 public:
  // Asked at least once a second during a call, and told whether more of a file has gone out. False abandons the call.
  using Patience = std::function<bool(bool upload_advanced)>;

  MlflowClient(MlflowAccess access, Patience patience);

  const std::string& uri() const { return access_.uri; }

  // `call` is such as "runs/get". These throw MlflowFailure.
  config::Value get(const std::string& call, const std::string& key, const std::string& value);
  config::Value post(const std::string& call, const config::Value& request);

  // Where this server takes the files of a run with this artifact_uri. Unset if it leaves storing them to its clients.
  std::optional<std::string> upload_address(const std::string& artifact_uri) const;
  void upload(const std::filesystem::path& file, const std::string& address);
  void upload_text(const std::string& name, const std::string& text, const std::string& address);

 private:
  struct Exchange;

  void prepare(Exchange& exchange, const std::string& url, const char* content_type);
  config::Value perform(Exchange& exchange);
  MlflowFailure refusal(long status, const std::string& body) const;

  MlflowAccess access_;
  Patience patience_;
  std::unique_ptr<void, void (*)(void*)> handle_;  // keeps the connection open between calls
};

// A patience that lasts until Ctrl-C.
bool until_interrupted(bool upload_advanced);

// Waits before the next try. Throws the failure if there should be none, and Interrupted after Ctrl-C.
void pause_after(const MlflowFailure& failure, int tries);

// For calls that the user is waiting for: tries a few times while the failure may pass.
template <class Calls>
auto with_retries(const Calls& calls) {
  for (int tries = 1;; ++tries) {
    try {
      return calls();
    } catch (const MlflowFailure& failure) {
      pause_after(failure, tries);
    }
  }
}

}  // namespace delta::ml
