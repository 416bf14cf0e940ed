// Makes text that names signed URLs fit to be passed on.
#pragma once

#include <string>

namespace delta {

// Takes the query, and any name and password, out of each URL. A URL ends at a space or a quote.
std::string without_url_secrets(std::string text);

}  // namespace delta
