#include "config/text_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/files/places.h"
#include "base/line_ends.h"

namespace delta::config {
namespace {

constexpr size_t kMaxBytes = 16'000'000;

std::optional<std::string> convert(std::string_view bytes, const char* from, const char* to) {
  iconv_t handle = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(handle) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> closer(handle, iconv_close);
  std::string input(bytes);
  std::string output(2 * bytes.size(), '\0');
  char* in = input.data();
  char* out = output.data();
  size_t in_left = input.size();
  size_t out_left = output.size();
  if (iconv(handle, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) return std::nullopt;
  output.resize(output.size() - out_left);
  return output;
}

std::optional<std::string> decode(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == 0)) return convert(bytes, "UTF-16LE", "UTF-8");
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return convert(bytes, "UTF-16BE", "UTF-8");
  return std::string(bytes);
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::string_view what) {
  const std::optional<std::string> decoded = decode(read_file(path, kMaxBytes, what));
  if (!decoded || decoded->find('\0') != std::string::npos) {
    throw Error(fmt::format("the {} '{}' is not a text file", what, path.string()), "save it as plain UTF-8 text");
  }
  std::string_view rest = *decoded;
  while (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  return with_plain_line_ends(rest);
}

bool is_utf8(std::string_view text) {
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  return std::ranges::all_of(text, is_ascii) || convert(text, "UTF-8", "UTF-16LE").has_value();
}

}  // namespace delta::config
