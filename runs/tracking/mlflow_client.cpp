#include "runs/tracking/mlflow_client.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cstdio>
#include <thread>

#include "base/interrupt.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "config/json.h"

namespace delta::ml {
namespace {

using config::Value;

constexpr const char* kCalls = "/api/2.0/mlflow/";
constexpr const char* kFiles = "/api/2.0/mlflow-artifacts/artifacts";
constexpr const char* kBytes = "application/octet-stream";
constexpr size_t kMostAnswerBytes = 64'000'000;
constexpr size_t kMostQuotedBytes = 300;
constexpr long kConnectSeconds = 15;
constexpr int kMostTries = 3;
constexpr double kLongestPauseSeconds = 60;
// Those that MLflow's own client tries again.
constexpr std::array<long, 6> kPassingStatuses = {408, 429, 500, 502, 503, 504};

std::string percent_encoded(const std::string& text, std::string_view also_kept = {}) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_kept = std::isalnum(byte) != 0 || also_kept.find(letter) != std::string_view::npos;
    encoded += is_kept ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

Value json_or_null(const std::string& text) {
  try {
    return config::parse_json(text);
  } catch (const Error&) {
    return {};
  }
}

std::string hint_for(long status) {
  if (status == 401 || status == 403) {
    return "check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD";
  }
  if (status / 100 == 3) return "name the address that it redirects to; credentials do not follow redirections";
  return status >= 500 ? "see the server's log" : "check that the address is that of an MLflow server";
}

void set_credentials(CURL* curl, const MlflowAccess& access) {
  // As in MLflow's client, a name and a password come before a token.
  if (!access.username.empty() && (!access.password.empty() || access.token.empty())) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, access.username.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, access.password.c_str());
  } else if (!access.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, access.token.c_str());
  }
  if (!access.server_certificate.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, access.server_certificate.c_str());
  if (!access.client_certificate.empty()) curl_easy_setopt(curl, CURLOPT_SSLCERT, access.client_certificate.c_str());
  if (!access.verifies_server) {
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
  }
}

}  // namespace

// What libcurl refers to during one call.
struct MlflowClient::Exchange {
  const Patience& patience;
  bool is_upload = false;
  curl_off_t uploaded = 0;
  std::string answer;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};

  static size_t receive(char* bytes, size_t, size_t count, Exchange* self) {
    if (self->answer.size() + count > kMostAnswerBytes) return 0;
    self->answer.append(bytes, count);
    return count;
  }

  static int report(Exchange* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t sent) {
    const bool advanced = self->is_upload && sent > self->uploaded;
    self->uploaded = sent;
    return self->patience(advanced) ? 0 : 1;
  }
};

MlflowClient::MlflowClient(MlflowAccess access, Patience patience)
    : access_(std::move(access)), patience_(std::move(patience)), handle_(nullptr, curl_easy_cleanup) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised == CURLE_OK) handle_.reset(curl_easy_init());
  if (!handle_) throw Error("libcurl could not be started", "check its installation, or give --disable-mlflow");
}

void MlflowClient::prepare(Exchange& exchange, const std::string& url, const char* content_type) {
  CURL* curl = handle_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "delta");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
  // Otherwise an abandoned call still waits for the name server.
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
  // A proxy would look for these on its own machine.
  if (url.starts_with("http://127.0.0.1:") || url.starts_with("http://localhost:")) {
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
  }
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(access_.timeout_seconds));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Exchange::receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Exchange::report);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exchange);
  const std::string type = fmt::format("Content-Type: {}", content_type);
  exchange.headers.reset(curl_slist_append(curl_slist_append(nullptr, type.c_str()), "Expect:"));
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange.headers.get());
  set_credentials(curl, access_);
}

Value MlflowClient::perform(Exchange& exchange) {
  CURLcode result = CURLE_OK;
  // With CURLOPT_NOSIGNAL, libcurl leaves SIGPIPE alone, and its TLS library can raise one when a server hangs up.
  without_broken_pipe_signal([&] { result = curl_easy_perform(handle_.get()); });
  if (result != CURLE_OK) {
    const bool is_slow = result == CURLE_ABORTED_BY_CALLBACK || result == CURLE_OPERATION_TIMEDOUT;
    const bool is_distrusted = result == CURLE_PEER_FAILED_VERIFICATION;
    MlflowFailure failure(is_slow ? fmt::format("MLflow at {} did not answer in time", uri())
                                  : fmt::format("cannot reach MLflow at {}: {}", uri(), curl_easy_strerror(result)),
                          is_distrusted ? "name its certificate in MLFLOW_TRACKING_SERVER_CERT_PATH"
                                        : "check the address, and that the server is running");
    failure.may_pass = !is_distrusted;
    throw MlflowFailure(failure);
  }
  long status = 0;
  curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 != 2) throw refusal(status, exchange.answer);
  Value answer = json_or_null(exchange.answer);
  if (!answer.is_map() && !exchange.is_upload) {
    throw MlflowFailure(fmt::format("{} answers, but not as MLflow does", uri()),
                        "check the address, and whether a sign-in page stands before it");
  }
  return answer;
}

MlflowFailure MlflowClient::refusal(long status, const std::string& body) const {
  const Value answer = json_or_null(body);
  // The server may repeat what it was given.
  std::string said = answer.at("message").text();
  for (const std::string& secret : {access_.password, access_.token}) said = replace_all(said, secret, kHiddenSecret);
  MlflowFailure failure(fmt::format("MLflow at {} answered with status {}{}", uri(), status,
                                    said.empty() ? "" : ": " + printable(said.substr(0, kMostQuotedBytes))),
                        hint_for(status));
  failure.code = answer.at("error_code").text();
  failure.may_pass = std::ranges::count(kPassingStatuses, status) > 0;
  curl_off_t pause = 0;
  curl_easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &pause);
  failure.asked_pause = static_cast<double>(pause);
  return failure;
}

Value MlflowClient::get(const std::string& call, const std::string& key, const std::string& value) {
  Exchange exchange{patience_};
  prepare(exchange, fmt::format("{}{}{}?{}={}", uri(), kCalls, call, key, percent_encoded(value)), "application/json");
  return perform(exchange);
}

Value MlflowClient::post(const std::string& call, const Value& request) {
  Exchange exchange{patience_};
  const std::string body = config::to_json(request);
  prepare(exchange, uri() + kCalls + call, "application/json");
  curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, body.c_str());
  return perform(exchange);
}

std::optional<std::string> MlflowClient::upload_address(const std::string& artifact_uri) const {
  // Whatever host it names, files and credentials go only to the server that the user named.
  const std::string scheme = "mlflow-artifacts:";
  size_t path = std::string::npos;
  if (artifact_uri.starts_with(scheme)) {
    path = artifact_uri.find('/', scheme.size() + (artifact_uri.starts_with(scheme + "//") ? 2 : 0));
  } else if (const size_t files = artifact_uri.find(kFiles); files != std::string::npos) {
    path = files + std::string_view(kFiles).size();
  }
  if (path == std::string::npos) return std::nullopt;
  return uri() + kFiles + percent_encoded(artifact_uri.substr(path), "/-._%");
}

void MlflowClient::upload(const std::filesystem::path& file, const std::string& address) {
  // The size is that of the open file, since the run may replace the one under this name at any time.
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(file.c_str(), "rbe"), std::fclose);
  const long size = stream && std::fseek(stream.get(), 0, SEEK_END) == 0 ? std::ftell(stream.get()) : -1;
  if (size < 0 || std::fseek(stream.get(), 0, SEEK_SET) != 0)
    throw Error(fmt::format("cannot read '{}'", file.string()), "check its permissions");
  Exchange exchange{patience_, true};
  prepare(exchange, address + "/" + percent_encoded(file.filename(), "-._"), kBytes);
  curl_easy_setopt(handle_.get(), CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(handle_.get(), CURLOPT_READDATA, stream.get());
  curl_easy_setopt(handle_.get(), CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(size));
  perform(exchange);
}

void MlflowClient::upload_text(const std::string& name, const std::string& text, const std::string& address) {
  Exchange exchange{patience_, true};
  prepare(exchange, address + "/" + percent_encoded(name, "-._"), kBytes);
  curl_easy_setopt(handle_.get(), CURLOPT_CUSTOMREQUEST, "PUT");
  curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, text.c_str());
  perform(exchange);
}

void pause_after(const MlflowFailure& failure, int tries) {
  throw_if_interrupted();
  if (!failure.may_pass || tries == kMostTries || failure.asked_pause > kLongestPauseSeconds)
    throw MlflowFailure(failure);
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(std::max(failure.asked_pause, 0.5 * tries));
  while (std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    throw_if_interrupted();
  }
}

bool until_interrupted(bool) { return !interrupt_requested(); }

}  // namespace delta::ml
