#include "base/stand_in.h"

#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/wording.h"

namespace delta {
namespace {

struct Replacement {
  std::mutex mutex;
  std::string folder;
  std::string url;
};

Replacement& stand_in() {
  static Replacement replacement;
  return replacement;
}

}  // namespace

StandIn::StandIn(const std::filesystem::path& folder, const std::string& url) {
  const std::lock_guard lock(stand_in().mutex);
  DELTA_ASSERT(stand_in().folder.empty());
  stand_in().folder = folder;
  stand_in().url = url;
}

StandIn::~StandIn() {
  const std::lock_guard lock(stand_in().mutex);
  stand_in().folder.clear();
}

std::string with_url_for_stand_in(std::string text) {
  const std::lock_guard lock(stand_in().mutex);
  return replace_all(std::move(text), stand_in().folder, stand_in().url);
}

}  // namespace delta
