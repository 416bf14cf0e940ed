// What a program supplies so that s3:// and gs:// URLs work. Only base/files/buckets.h calls it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace delta {

// Of a folder, wherever it lies.
struct FolderEntry {
  std::filesystem::path path;
  bool is_folder = false;
  int64_t bytes = 0;
};

// Why one request failed. It holds none of the server's own words, which may quote credentials.
struct StoreFault {
  enum class Kind { may_pass, no_bucket, no_credentials, denied, other };
  Kind kind;
  std::string detail;
};

// Each call is one attempt, which is never answered from a cache, and may throw a StoreFault. URLs are normal ones.
// Safe on any thread.
class ObjectStore {
 public:
  using Sink = std::function<void(std::string_view)>;
  // Gives the next piece, and an empty one at the end.
  using Source = std::function<std::string_view()>;

  virtual ~ObjectStore() = default;

  // Hands over the first `most_bytes`, and gives the whole size. Unset if there is no such object.
  virtual std::optional<int64_t> get(const std::string& url, int64_t most_bytes, const Sink& sink) = 0;
  virtual void put(const std::string& url, const Source& source) = 0;
  virtual void remove(const std::string& url) = 0;
  virtual std::vector<FolderEntry> list(const std::string& folder, bool at_any_depth) = 0;
  // Whether put() wrote it, rather than another program.
  virtual bool is_own(const std::string& url) = 0;
};

// Before any thread starts. `store` must last.
void use_object_store(ObjectStore& store);

}  // namespace delta
