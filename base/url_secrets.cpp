#include "base/url_secrets.h"

#include <algorithm>

namespace delta {

std::string without_url_secrets(std::string text) {
  // The backslash is that of an escaped quote.
  const auto end_of = [&](size_t url) { return std::min(text.find_first_of(" \t\n'\"`\\", url), text.size()); };
  // GDAL's /vsicurl?url=... holds a whole URL in its query.
  for (const char* start : {"://", "/vsicurl?"}) {
    for (size_t url = text.find(start); url != std::string::npos; url = text.find(start, url + 1)) {
      const size_t end = end_of(url);
      const size_t query = std::find(text.data() + url, text.data() + end, '?') - text.data();
      const std::string scheme = url >= 2 ? text.substr(url - 2, 2) : "";
      // In a bucket's URL, a question mark is more often a glob's.
      const bool is_glob = (scheme == "s3" || scheme == "gs") && text.find('=', query) >= end;
      if (!is_glob) text.erase(query, end - query);
      if (text[url] != ':') continue;
      const size_t host = url + 3;
      const size_t at = text.substr(host, std::min(text.find('/', host), query) - host).rfind('@');
      // A password that is hidden already leaves the user's name, which helps in finding a mistake.
      if (at != std::string::npos && !text.substr(host, at).ends_with(":***")) text.erase(host, at + 1);
    }
  }
  return text;
}

}  // namespace delta
