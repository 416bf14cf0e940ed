#include "imagery/gdal/gdal_store.h"

#include <cpl_vsi.h>
#include <cpl_vsi_error.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <regex>

#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {
namespace {

using Kind = StoreFault::Kind;

// Each piece is a request. GDAL's cache of downloads, which it passes through, holds 16 MB.
constexpr int64_t kPieceBytes = 8 << 20;
constexpr int kNotFound = 404;

std::atomic<bool> buckets_are_used = false;
thread_local int requests_under_way = 0;

bool is_s3(const std::string& url) { return url.starts_with("s3"); }
const char* own_mark(const std::string& url) { return is_s3(url) ? "x-amz-meta-delta" : "x-goog-meta-delta"; }

bool is_among(std::string_view code, std::initializer_list<std::string_view> codes) {
  return std::ranges::count(codes, code) > 0;
}

// Works out the server's answer from GDAL's messages. To its caller, GDAL reports a listing that failed as an empty
// folder, and gives no reason for a failed upload; only its debugging messages tell. They may quote credentials, and
// are never shown.
class Request {
 public:
  explicit Request(const std::string& url) : name_(gdal_name_of_object(url)) {
    ++requests_under_way;
    CPLPushErrorHandlerEx(handle_message, this);
    VSIErrorReset();
    VSICurlPartialClearCache(name_.c_str());
  }
  ~Request() {
    CPLPopErrorHandler();
    --requests_under_way;
  }

  const char* name() const { return name_.c_str(); }

  bool was_answered() const { return status_ != 0; }
  bool has_failed() const { return has_error_body_ || VSIGetLastErrorNo() == VSIE_AWSInvalidCredentials; }

  bool found_nothing() const {
    return fault().kind != Kind::no_bucket &&
           (status_ == kNotFound || code_ == "NoSuchKey" || VSIGetLastErrorNo() == VSIE_AWSObjectNotFound);
  }

  StoreFault fault() const {
    const int number = VSIGetLastErrorNo();
    const std::string answer = !code_.empty() ? code_ : fmt::format("HTTP {}", status_);
    if (number == VSIE_AWSInvalidCredentials) return {Kind::no_credentials, ""};
    if (number == VSIE_AWSBucketNotFound || code_ == "NoSuchBucket") return {Kind::no_bucket, ""};
    if (status_ == 401 || status_ == 403 ||
        is_among(code_, {"AccessDenied", "AllAccessDisabled", "AuthenticationRequired", "ExpiredToken",
                         "InvalidAccessKeyId", "InvalidSecurity", "InvalidToken", "SignatureDoesNotMatch"})) {
      return {Kind::denied, answer};
    }
    if (code_.empty() && status_ < 300) return {Kind::may_pass, "the store does not answer"};
    const bool may_pass = status_ >= 500 || status_ == 408 || status_ == 429 ||
                          is_among(code_, {"BackendError", "IncompleteBody", "InternalError", "OperationAborted",
                                           "RequestTimeout", "ServiceUnavailable", "SlowDown", "TooManyRequests"});
    return may_pass ? StoreFault{Kind::may_pass, "the store answers " + answer} : StoreFault{Kind::other, answer};
  }

 private:
  static void handle_message(CPLErr, CPLErrorNum, const char* message) {
    static_cast<Request*>(CPLGetErrorHandlerUserData())->note(message);
  }

  void note(std::string_view message) {
    const auto after = [&](std::string_view mark) {
      const size_t at = message.find(mark);
      return at == std::string_view::npos ? std::string_view() : message.substr(at + mark.size());
    };
    if (const std::string_view status = after("response_code="); !status.empty()) {
      status_ = static_cast<int>(std::strtol(status.data(), nullptr, 10));
    }
    if (const std::string_view code = after("<Code>"); !code.empty()) code_ = code.substr(0, code.find('<'));
    // All else that it says under the store's name while it lists is the body of a failure.
    const std::string_view words = after(name_.starts_with("/vsis3") ? "S3: " : "GS: ");
    if (!words.empty() && !is_among(words.substr(0, words.find(' ')), {"Using", "Switching"})) has_error_body_ = true;
  }

  std::string name_;
  CPLConfigOptionSetter debugging_{"CPL_DEBUG", "ON", false};
  CPLConfigOptionSetter no_siblings_{"GDAL_DISABLE_READDIR_ON_OPEN", "YES", false};
  int status_ = 0;
  std::string code_;
  bool has_error_body_ = false;
};

class GdalStore : public ObjectStore {
 public:
  std::optional<int64_t> get(const std::string& url, int64_t most_bytes, const Sink& sink) override {
    // To GDAL a bucket's own URL is an object, which holds its listing.
    if (std::ranges::count(url, '/') < 3) return std::nullopt;
    const Request request(url);
    VsiFile file(VSIFOpenExL(request.name(), "rb", 1));
    if (!file && !request.was_answered()) {
      // GDAL does not ask for what an earlier listing of the folder lacks.
      VSICurlPartialClearCache(gdal_name_of_object(url.substr(0, url.rfind('/'))).c_str());
      VSICurlPartialClearCache(request.name());
      file.reset(VSIFOpenExL(request.name(), "rb", 1));
    }
    if (!file && request.found_nothing()) return std::nullopt;
    if (!file || VSIFSeekL(file.get(), 0, SEEK_END) != 0) throw request.fault();
    const auto size = static_cast<int64_t>(VSIFTellL(file.get()));
    VSIRewindL(file.get());
    std::string piece;
    for (int64_t left = std::min(size, most_bytes); left > 0; left -= std::ssize(piece)) {
      piece.resize(std::min(left, kPieceBytes));
      if (VSIFReadL(piece.data(), 1, piece.size(), file.get()) != piece.size()) {
        throw StoreFault{Kind::may_pass, "the download broke off"};
      }
      sink(piece);
    }
    return size;
  }

  void put(const std::string& url, const Source& source) override {
    const Request request(url);
    const std::string mark = std::string(own_mark(url)) + "=1";
    const char* const headers[] = {mark.c_str(), nullptr};
    // Closing completes the upload, so if the source throws the handle is left open rather than send a part as the
    // whole.
    VSILFILE* file = VSIFOpenEx2L(request.name(), "wb", 1, headers);
    if (file == nullptr) throw request.fault();
    bool is_sent = true;
    for (std::string_view piece; is_sent && !(piece = source()).empty();) {
      is_sent = VSIFWriteL(piece.data(), 1, piece.size(), file) == piece.size();
    }
    if (VSIFCloseL(file) != 0 || !is_sent) throw request.fault();
  }

  void remove(const std::string& url) override {
    if (!get(url, 0, {})) return;
    const Request request(url);
    if (VSIUnlink(request.name()) != 0 && !request.found_nothing()) throw request.fault();
  }

  std::vector<FolderEntry> list(const std::string& folder, bool at_any_depth) override {
    const Request request(folder);
    const Owned<VSICloseDir, VSIDIR> listing(VSIOpenDir(request.name(), at_any_depth ? -1 : 0, nullptr));
    std::vector<FolderEntry> entries;
    while (const VSIDIREntry* entry = listing ? VSIGetNextDirEntry(listing.get()) : nullptr) {
      std::string name = entry->pszName;
      if (name.ends_with('/')) name.pop_back();
      entries.push_back(
          {fmt::format("{}/{}", folder, name), VSI_ISDIR(entry->nMode), static_cast<int64_t>(entry->nSize)});
    }
    if (request.has_failed()) throw request.fault();
    return entries;
  }

  bool is_own(const std::string& url) override {
    if (!get(url, 0, {})) return false;
    const Request request(url);
    const CPLStringList headers(VSIGetFileMetadata(request.name(), "HEADERS", nullptr));
    if (headers.empty()) throw request.fault();
    return headers.FetchNameValue(own_mark(url)) != nullptr;
  }
};

constexpr std::array kFixedIssuers = {"http://169.254.169.254/latest/",   "http://169.254.170.2/",
                                      "http://metadata.google.internal/", "https://accounts.google.com/o/oauth2/",
                                      "https://oauth2.googleapis.com/",   "https://www.googleapis.com/oauth2/"};

// The first two name a host, and the others a URL. Containers on EKS get theirs from
// AWS_CONTAINER_CREDENTIALS_FULL_URI.
constexpr std::array kIssuerOptions = {
    "AWS_STS_ENDPOINT",         "CPL_AWS_SSO_ENDPOINT",    "CPL_AWS_STS_ROOT_URL", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "CPL_AWS_EC2_API_ROOT_URL", "CPL_GCE_CREDENTIALS_URL", "GOA2_AUTH_URL_TOKEN"};

std::string_view without_scheme(std::string_view address) {
  const size_t scheme = address.find("://");
  return scheme == std::string_view::npos ? address : address.substr(scheme + 3);
}

// The region's form matters: sts.s3.amazonaws.com is somebody's bucket.
bool is_amazons_issuer(std::string_view address) {
  constexpr size_t kLongestStart = 100;
  static const std::regex pattern(R"(^https://(sts|portal\.sso)(\.[a-z]{2}(-[a-z]+)+-\d+)?\.amazonaws\.com/)");
  return std::regex_search(std::string(address.substr(0, kLongestStart)), pattern);
}

bool is_named_by(const char* option, std::string_view address) {
  const std::string_view named = without_scheme(CPLGetConfigOption(option, ""));
  if (named.empty() || !without_scheme(address).starts_with(named)) return false;
  // "host" must not stand for "host.example.org".
  const std::string_view rest = without_scheme(address).substr(named.size());
  return rest.empty() || named.ends_with('/') || rest.starts_with('/') || rest.starts_with('?');
}

}  // namespace

ObjectStore& gdal_object_store() {
  static GdalStore store;
  return store;
}

std::string gdal_name_of_object(const std::string& url) {
  static std::array<std::once_flag, 2> signing;
  std::call_once(signing.at(is_s3(url) ? 0 : 1), [&] {
    start_gdal();
    // This undoes what start_gdal() sets, and leaves the user's own variable in force.
    CPLSetConfigOption(is_s3(url) ? "AWS_NO_SIGN_REQUEST" : "GS_NO_SIGN_REQUEST", nullptr);
    buckets_are_used = true;
  });
  return fmt::format("/vsi{}{}", url.substr(0, 2), url.substr(url.find("//") + 1));
}

void forget_objects(const std::string& url) {
  const GdalFailures silenced;
  VSICurlPartialClearCache(gdal_name_of_object(url).c_str());
}

bool is_request_for_credentials(std::string_view address) {
  // A token may run out while pixels are read, outside any request of ours.
  return requests_under_way > 0 || (buckets_are_used && is_credential_issuer(address));
}

bool is_credential_issuer(std::string_view address) {
  return std::ranges::any_of(kFixedIssuers, [&](const char* start) { return address.starts_with(start); }) ||
         is_amazons_issuer(address) ||
         std::ranges::any_of(kIssuerOptions, [&](const char* option) { return is_named_by(option, address); });
}

}  // namespace delta::imagery
