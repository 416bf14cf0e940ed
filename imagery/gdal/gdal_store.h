// S3 and Google Cloud Storage through GDAL's virtual file systems.
#pragma once

#include <string>
#include <string_view>

#include "base/files/object_store.h"

namespace delta::imagery {

// For use_object_store(). It costs nothing until it is asked something.
ObjectStore& gdal_object_store();

// The rest is for imagery/ only.

// /vsis3/bucket/key or /vsigs/bucket/key. From the first call on, GDAL looks for that store's credentials.
std::string gdal_name_of_object(const std::string& url);

// Has GDAL ask again for all that it has learnt of the objects below this URL, such as that one was absent.
void forget_objects(const std::string& url);

// Whether GDAL wants this address in order to get or renew credentials.
bool is_request_for_credentials(std::string_view address);

// Whether GDAL gets tokens for S3 or Google Cloud Storage there: the addresses that it knows, and those that its
// options name in their place.
bool is_credential_issuer(std::string_view address);

}  // namespace delta::imagery
