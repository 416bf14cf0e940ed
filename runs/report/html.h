// Markup that is kept apart from text by its type, so that a name from the user's data cannot become markup.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "imagery/rasters/classes.h"

namespace delta::ml {

struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

// Safe between tags, and within an attribute's quotes.
std::string escape_html(std::string_view text);

template <class Field>
auto as_markup(const Field& field) {
  if constexpr (std::is_same_v<Field, Html>) {
    return std::string_view(field.markup);
  } else if constexpr (std::is_arithmetic_v<Field>) {
    return field;
  } else {
    return escape_html(field);
  }
}

// Like fmt::format, but escapes every field that is not Html already.
template <class... Fields>
Html html(fmt::format_string<decltype(as_markup(std::declval<Fields>()))...> pattern, const Fields&... fields) {
  return {fmt::format(pattern, as_markup(fields)...)};
}

Html swatch(imagery::Color color);
// Its colour and its name.
Html class_label(const imagery::MapClass& each);

Html inline_png(std::string_view png, std::string_view description);

}  // namespace delta::ml
