// Finds the secrets in names of data: a URL's query, its user and password, and a connection string's password.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace delta {

// Stands where a secret was left out.
inline constexpr std::string_view kHiddenSecret = "***";

// For a message, in which a URL ends at a space or at its closing quote. What is hidden already stays.
std::string without_url_secrets(std::string text);

// The others take one name, which may hold spaces and quotes.

// "https://host/a.tif", by which a file is known however it is signed.
std::string name_without_secrets(std::string name);
// "https://***@host/a.tif?***", which still tells that something has to be given again.
std::string name_with_secrets_hidden(std::string name);
bool has_hidden_secret(std::string_view name);
std::vector<std::string> secrets_in(std::string_view name);

// As in "host" and "host:5000", and not in "user:password".
bool is_host(std::string_view text);

// Such as "password", "api_key" or "sasToken".
bool is_word_for_secret(std::string_view word);

// Such as "PG:host=db dbname=fields", which names a database and no file.
bool is_connection_string(std::string_view name);

}  // namespace delta
