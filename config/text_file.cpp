#include "config/text_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

#include "base/buckets.h"
#include "base/error.h"
#include "base/line_ends.h"
#include "base/wording.h"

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

// Reads in pieces, since a pipe has no size to ask for.
std::string read_bytes(const std::filesystem::path& path, std::string_view what) {
  const auto failure = [&](const std::string& cause) {
    return Error(fmt::format("cannot read the {} '{}': {}", what, path.string(), cause), "check the path");
  };
  if (is_bucket_url(path)) {
    std::optional<std::string> bytes = read_object(path, kMaxBytes + 1);
    if (!bytes) throw failure("it does not exist");
    if (bytes->size() > kMaxBytes) throw failure("it is over the limit of " + format_bytes(kMaxBytes));
    return std::move(*bytes);
  }
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) throw failure(std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 65536> piece;
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    bytes.append(piece.data(), count);
    if (bytes.size() > kMaxBytes) throw failure("it is over the limit of " + format_bytes(kMaxBytes));
  }
  if (std::ferror(file.get())) throw failure(std::generic_category().message(errno));
  return bytes;
}

std::optional<std::string> decode(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == 0)) return convert(bytes, "UTF-16LE", "UTF-8");
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return convert(bytes, "UTF-16BE", "UTF-8");
  return std::string(bytes);
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::string_view what) {
  const std::optional<std::string> decoded = decode(read_bytes(path, what));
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
