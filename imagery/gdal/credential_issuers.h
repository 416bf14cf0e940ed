// The addresses at which GDAL gets and renews the tokens for S3 and Google Cloud Storage.
#pragma once

#include <string_view>

namespace delta::imagery {

// Those that GDAL knows, and those that its options name in their place.
bool is_credential_issuer(std::string_view address);

}  // namespace delta::imagery
