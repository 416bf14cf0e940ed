#include "base/url_secrets.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/collect.h"
#include "base/wording.h"

namespace delta {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

enum class Text { message, name };

struct Span {
  size_t start;
  size_t end;

  std::string_view in(std::string_view text) const { return text.substr(start, end - start); }
};

struct Secret {
  Span value;
  // With what has no meaning without it, such as the question mark.
  Span whole;
};

bool is_in_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }
bool is_one_of(char letter, std::string_view letters) { return letters.find(letter) != kNowhere; }

size_t first_of(std::string_view text, std::string_view letters, size_t from) {
  return std::min(text.find_first_of(letters, from), text.size());
}

size_t start_of_word(std::string_view text, size_t end) {
  while (end > 0 && is_in_word(text[end - 1])) --end;
  return end;
}

// In a message an apostrophe closes a quotation unless a word goes on. A quote, or its backslash, may be JSON's.
size_t end_in_message(std::string_view text, size_t from, std::string_view ends) {
  for (; from < text.size(); ++from) {
    const bool closes = text[from] == '\'' && (from + 1 == text.size() || is_one_of(text[from + 1], " \n:;,.)]}\"\\"));
    if (closes || is_one_of(text[from], "\n\"`\\") || is_one_of(text[from], ends)) break;
  }
  return from;
}

// `mark` is a place within the URL, before any secret. GDAL's names put it in quotes or braces.
size_t end_of_url(std::string_view text, size_t mark, Text kind) {
  size_t start = mark;
  while (start > 0 && (is_in_word(text[start - 1]) || is_one_of(text[start - 1], "/+"))) --start;
  const char opening = start > 0 ? text[start - 1] : ' ';
  if (opening == '{') return first_of(text, kind == Text::name ? "}" : "}\n\"", mark);
  if (kind == Text::name) return opening == '"' ? first_of(text, "\"", mark) : text.size();
  return end_in_message(text, mark, is_one_of(opening, "'\"`") ? "" : " \t");
}

// The place of the '@' that ends the user and password. People leave '@', '/' and '?' unescaped in those.
size_t end_of_user(std::string_view rest) {
  const std::string_view authority = rest.substr(0, first_of(rest, "/? ", 0));
  const size_t at = authority.rfind('@');
  return at != kNowhere || is_host(authority) ? at : rest.substr(0, rest.find("://")).find('@');
}

// As in "download=1&raw=true", which can sign nothing.
bool has_only_switches(std::string_view query) {
  for (size_t start = 0, end = 0; start < query.size(); start = end + 1) {
    end = first_of(query, "&", start);
    const std::string_view field = query.substr(start, end - start);
    const auto ends_field = [&](const char* value) { return field.ends_with(value); };
    if (std::ranges::none_of(std::array{"=0", "=1", "=true", "=false"}, ends_field)) return false;
  }
  return true;
}

// Gives the end of what it has looked at.
size_t add_secrets_of_url(std::string_view text, size_t mark, Text kind, std::vector<Secret>& secrets) {
  const std::string_view url = text.substr(0, end_of_url(text, mark, kind));
  size_t host = mark + 3;
  if (const size_t at = end_of_user(url.substr(host)); at != kNowhere) {
    secrets.push_back({{host, host + at}, {host, host + at + 1}});
    host += at + 1;
  }
  // One URL may hold another, as a quoted message may.
  const size_t query = url.substr(0, url.find("://", host)).find('?', host);
  if (query == kNowhere || query + 1 == url.size() || url[query + 1] == ' ') return host;
  const std::string scheme = lower_case(Span{start_of_word(text, mark), mark}.in(text));
  // In a bucket's URL, a question mark is more often a glob's.
  if (scheme == "s3" || scheme == "gs" ? url.find('=', query) == kNowhere : has_only_switches(url.substr(query + 1)))
    return host;
  secrets.push_back({{query + 1, url.size()}, {query, url.size()}});
  return url.size();
}

// libpq quotes with apostrophes, and ODBC with braces. The text around may double a quote, or escape it.
size_t end_of_quoted(std::string_view text, size_t start) {
  const bool is_repeated = text.substr(start).starts_with("''") || text.substr(start).starts_with("\\\"");
  const std::string_view closing = text[start] == '{' ? "}" : text.substr(start, is_repeated ? 2 : 1);
  size_t end = start + closing.size();
  while (end < text.size() && text[end] != '\n' && !text.substr(end).starts_with(closing))
    end += text[end] == '\\' ? 2 : 1;
  return end >= text.size() || text[end] == '\n' ? std::min(end, text.size()) : end + closing.size();
}

size_t end_of_value(std::string_view text, size_t start, char separator, Text kind) {
  const std::string_view value = text.substr(start);
  // In a message, these close the quotation around an empty value.
  if (value.starts_with("\",") || value.starts_with("\"\n") || value.starts_with("\"}")) return start;
  if (value.starts_with("\\\"") || value.find_first_of("'\"{") == 0) return end_of_quoted(text, start);
  const std::string ends = is_one_of(separator, ";,") ? std::string(1, separator) : " \t";
  return kind == Text::name ? first_of(text, ends, start) : end_in_message(text, start, ends);
}

// Of "password=...", whose '=' is at `mark`.
size_t add_secret_of_field(std::string_view text, size_t mark, Text kind, std::vector<Secret>& secrets) {
  const size_t key_end = text.find_last_not_of(' ', mark - 1) + 1;
  const size_t key = start_of_word(text, key_end);
  if (key == 0 || !is_one_of(text[key - 1], " ;,:\"'") || !is_word_for_secret(Span{key, key_end}.in(text)))
    return mark + 1;
  const size_t start = std::min(text.find_first_not_of(' ', mark + 1), text.size());
  const size_t before = text.find_last_not_of(' ', key - 1);
  const size_t end = end_of_value(text, start, before == kNowhere ? ' ' : text[before], kind);
  if (end > start) secrets.push_back({{start, end}, {is_one_of(text[key - 1], " ;,") ? key - 1 : key, end}});
  return std::max(end, mark + 1);
}

// Of "OCI:user/password@database", whose ':' is at `mark`.
size_t add_secret_of_login(std::string_view text, size_t mark, std::vector<Secret>& secrets) {
  const std::string driver = lower_case(Span{start_of_word(text, mark), mark}.in(text));
  if (driver != "oci" && driver != "odbc" && driver != "georaster" && driver != "geor") return mark + 1;
  const size_t slash = first_of(text, "/,@= \n", mark);
  if (slash == text.size() || !is_one_of(text[slash], "/,")) return mark + 1;
  const size_t end = first_of(text, text[slash] == '/' ? "@\n\"" : "@,\n\"", slash + 1);
  secrets.push_back({{slash + 1, end}, {slash, end}});
  return end;
}

// In order, and apart.
std::vector<Secret> find_secrets(std::string_view text, Text kind) {
  constexpr std::string_view kCurl = "/vsicurl?";
  std::vector<Secret> secrets;
  // A connection string opens with its driver's name and a colon.
  bool follows_colon = false;
  for (size_t at = 0; (at = text.find_first_of(":=?", at)) != kNowhere;) {
    follows_colon = follows_colon || text[at] == ':';
    if (text.substr(at).starts_with("://")) {
      at = add_secrets_of_url(text, at, kind, secrets);
    } else if (text[at] == ':') {
      at = add_secret_of_login(text, at, secrets);
    } else if (text[at] == '=' && follows_colon) {
      at = add_secret_of_field(text, at, kind, secrets);
    } else if (text.substr(0, at + 1).ends_with(kCurl)) {
      // Its query holds a whole URL, and may hold headers.
      const size_t end = end_of_url(text, at, kind);
      secrets.push_back({{at + 1, end}, {at, end}});
      at = end;
    } else {
      ++at;
    }
  }
  return secrets;
}

// `replacement` takes the place of one `part` of each secret.
std::string replaced(std::string text, const std::vector<Secret>& secrets, Span Secret::*part,
                     std::string_view replacement) {
  if (secrets.empty()) return text;
  std::string result;
  size_t done = 0;
  for (const Secret& secret : secrets) {
    result.append(Span{done, std::max(done, (secret.*part).start)}.in(text)).append(replacement);
    done = (secret.*part).end;
  }
  return result.append(text, done);
}

// libpq quotes the piece of a connection string that it cannot read, which may be a piece of the password.
std::string without_unread_pieces(std::string text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kAround = {{
      {"missing \"=\" after \"", "\" in connection info string"},
      {"invalid connection option \"", "\"\n"},
      {"invalid percent-encoded token: \"", "\"\n"},
      {"invalid integer value \"", "\" for connection option"},
  }};
  for (const auto& [opening, closing] : kAround) {
    for (size_t at = 0; (at = text.find(opening, at)) != kNowhere;) {
      at += opening.size();
      text.replace(at, std::min(text.find(closing, at), first_of(text, "\n", at)) - at, kHiddenSecret);
    }
  }
  return text;
}

}  // namespace

std::string without_url_secrets(std::string text) {
  text = without_unread_pieces(std::move(text));
  std::vector<Secret> secrets = find_secrets(text, Text::message);
  // A password that is hidden already leaves the user's name, which helps in finding a mistake.
  std::erase_if(secrets, [&](const Secret& secret) {
    const std::string_view value = secret.value.in(text);
    return value.substr(0, value.find_first_of(" ,]}")) == kHiddenSecret ||
           (value.ends_with(":***") && secret.whole.end > secret.value.end);
  });
  return replaced(std::move(text), secrets, &Secret::whole, "");
}

std::string name_without_secrets(std::string name) {
  const std::vector<Secret> secrets = find_secrets(name, Text::name);
  return replaced(std::move(name), secrets, &Secret::whole, "");
}

std::string name_with_secrets_hidden(std::string name) {
  const std::vector<Secret> secrets = find_secrets(name, Text::name);
  return replaced(std::move(name), secrets, &Secret::value, kHiddenSecret);
}

bool has_hidden_secret(std::string_view name) { return std::ranges::count(secrets_in(name), kHiddenSecret) > 0; }

std::vector<std::string> secrets_in(std::string_view name) {
  return collect(find_secrets(name, Text::name), [&](const Secret& one) { return std::string(one.value.in(name)); });
}

bool is_host(std::string_view text) {
  const size_t colon = text.rfind(':');
  return colon == kNowhere || text.ends_with(']') ||
         (colon + 1 < text.size() && text.find_first_not_of("0123456789", colon + 1) == kNowhere);
}

bool is_word_for_secret(std::string_view word) {
  const std::string lower = lower_case(word);
  constexpr std::array kEndings = {"password",   "passwd",     "pwd",        "secret",     "token",
                                   "signature",  "api_key",    "apikey",     "access_key", "accesskey",
                                   "secret_key", "accountkey", "credential", "credentials"};
  return lower == "sig" || lower == "sas" ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return lower.ends_with(ending); });
}

bool is_connection_string(std::string_view name) {
  constexpr std::array<std::string_view, 8> kDrivers = {"pg",   "mysql", "mssql",     "oci",
                                                        "odbc", "hana",  "georaster", "geor"};
  const size_t colon = name.find(':');
  return colon != kNowhere && std::ranges::count(kDrivers, lower_case(name.substr(0, colon))) > 0;
}

}  // namespace delta
