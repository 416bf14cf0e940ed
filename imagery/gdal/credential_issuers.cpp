#include "imagery/gdal/credential_issuers.h"

#include <cpl_conv.h>

#include <algorithm>
#include <array>
#include <regex>
#include <string>

namespace delta::imagery {
namespace {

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

bool is_credential_issuer(std::string_view address) {
  return std::ranges::any_of(kFixedIssuers, [&](const char* start) { return address.starts_with(start); }) ||
         is_amazons_issuer(address) ||
         std::ranges::any_of(kIssuerOptions, [&](const char* option) { return is_named_by(option, address); });
}

}  // namespace delta::imagery
