// Keeps signatures and passwords out of configs that are stored or shown, and puts them back.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace delta::config {

// Each secret in a text becomes "***", as in base/url_secrets.h.
Value with_secrets_hidden(Value tree);
void hide_secrets(Config& config);

// A setting may be a bare secret. It is known by its name, or by being part of one in `users`, the config's tree.
Value with_secret_settings_hidden(Value settings, const Value& users);

// What is hidden whole may have been anything.
bool differ_only_in_secrets(const Value& first, const Value& second);

// `stored`, with the values of `given` that are its own but for their secrets.
Config with_secrets_from(const Config& given, Config stored);

std::vector<std::string> keys_with_hidden_secrets(const Config& config);

}  // namespace delta::config
