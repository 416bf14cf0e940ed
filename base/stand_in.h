// Hides from the user that a folder in a bucket is worked on in a local one.
#pragma once

#include <filesystem>
#include <string>

namespace delta {

// While it lives, a local folder stands in for one in a bucket: messages and identity_of() give the URL in its place.
// There is one at a time.
class StandIn {
 public:
  StandIn(const std::filesystem::path& folder, const std::string& url);
  ~StandIn();
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
};

std::string with_url_for_stand_in(std::string text);

}  // namespace delta
