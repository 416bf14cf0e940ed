#include "config/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "base/files/places.h"
#include "base/wording.h"

namespace delta::config {
namespace {

// It must be read again when it has been saved: YAML allows a key 1,024 characters, and an escape makes four of one.
void check_key(const std::string& key, const Location& where) {
  constexpr size_t kLongest = 250;
  if (key.size() > kLongest)
    throw where.error(fmt::format("a key is over the limit of {} bytes", kLongest), "shorten it");
}

constexpr const char* kQuoteExpressions = R"(put a value with an expression in quotes, as in "{{ 2 * width }}")";

Location line_of(const Location& start, int lines_down) {
  return {start.source, start.line > 0 ? start.line + std::max(lines_down, 0) : 0};
}

// The colour in `color: #00ff00`, which YAML would drop as a comment.
std::optional<std::string> unquoted_color(std::string_view line) {
  const size_t hash = line.find('#');
  if (hash == std::string_view::npos || hash == 0) return std::nullopt;
  const std::string_view before = line.substr(0, line.find_last_not_of(" \t", hash - 1) + 1);
  if (before.empty() || std::string_view(":-,[").find(before.back()) == std::string_view::npos) return std::nullopt;
  if (std::ranges::count(before, '"') % 2 == 1 || std::ranges::count(before, '\'') % 2 == 1) return std::nullopt;
  const size_t end = std::min(line.find_first_not_of("0123456789abcdefABCDEF", hash + 1), line.size());
  const size_t next = line.find_first_not_of(" \t", end);
  const bool ends = next == std::string_view::npos || std::string_view(",]}#").find(line[next]) != std::string::npos;
  return end - hash == 7 && ends ? std::optional<std::string>(line.substr(hash, 7)) : std::nullopt;
}

bool has_no_break_space_at_colon(std::string_view line) {
  const size_t colon = line.find(':');
  return colon != std::string_view::npos &&
         (line.substr(0, colon).ends_with("\xC2\xA0") || line.substr(colon + 1).starts_with("\xC2\xA0"));
}

// The parser reads only some megabytes a second, and holds every token between a pair of brackets before it gives us
// the first. So they are counted beforehand, generously: each of these marks may start one, as may each word.
void check_length(std::string_view text, const Location& start) {
  constexpr size_t kMostBytes = 4'000'000;
  constexpr int64_t kMostWords = 250'000;
  constexpr std::string_view kMarks = ",[]{}:!\"'";
  int64_t words = 0;
  bool is_in_word = false;
  for (const char letter : text.substr(0, kMostBytes)) {
    const bool is_mark = kMarks.find(letter) != std::string_view::npos;
    const bool is_of_word = !is_mark && static_cast<unsigned char>(letter) > ' ';
    if (is_mark || (is_of_word && !is_in_word)) ++words;
    is_in_word = is_of_word;
  }
  if (text.size() <= kMostBytes && words <= kMostWords) return;
  throw Location{start.source}.error(fmt::format("this is over the limit of {}, or of {} words and punctuation marks",
                                                 format_bytes(kMostBytes), format_count(kMostWords)),
                                     "name a folder or a file_list in place of many files");
}

// Mistakes that the parser would pass over, or report at another place or under another name.
void check_lines(const std::string& text, const Location& start) {
  int index = 0;
  for (const std::string& line : split_text(text, '\n')) {
    const Location here = line_of(start, index++);
    const size_t content = line.find_first_not_of(" \t");
    if (content == std::string::npos || line[content] == '#') continue;
    if (line.find('\t') < content) throw here.error("this line is indented with a tab", "YAML allows only spaces");
    if (line.compare(content, 2, "\xC2\xA0") == 0 || has_no_break_space_at_colon(line)) {
      throw here.error("this line has a no-break space", "replace it with an ordinary one");
    }
    if (const auto color = unquoted_color(line)) {
      throw here.error(fmt::format("YAML takes {} for a comment", *color),
                       fmt::format("write '{}', in quotes", *color));
    }
  }
}

// YAML allows tabs on a blank line and before a comment, but the parser does not.
std::string without_harmless_tabs(std::string text) {
  for (size_t start = 0; start < text.size(); start = std::min(text.find('\n', start), text.size()) + 1) {
    const size_t content = std::min(text.find_first_not_of(" \t", start), text.size());
    if (content == text.size() || text[content] == '\n' || text[content] == '#') {
      std::fill_n(text.data() + start, content - start, ' ');
    }
  }
  return text;
}

// Builds the tree from the parser's events, which lets it stop as soon as a limit is passed.
class YamlTreeBuilder : public YAML::EventHandler {
 public:
  YamlTreeBuilder(std::string_view text, Location start) : text_(text), start_(std::move(start)) {}

  Value take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // Empty documents count as well, since the parser finds endless ones in some broken files.
    if (++documents_ > kMaxDepth) throw at(mark).error("this is not valid YAML", "check this line");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // An omitted value has the mark of whatever follows it, on a later line.
    const std::string_view rest = text_.substr(std::min<size_t>(mark.pos, text_.size()), 4);
    const bool on_key_line = open_.empty() || !open_.back().key || open_.back().key->location().line == at(mark).line;
    const bool written = on_key_line && (rest.starts_with('~') || lower_case(rest) == "null");
    add({Value::unquoted(written ? "~" : "", at(mark)), count({1, 0, 0}, mark)}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!is_utf8(text)) throw at(mark).error("this line is not UTF-8 text", "save the file with the UTF-8 encoding");
    check_tag(tag, mark);
    Value value = tag == "!" || tag.ends_with(":str") ? Value(text) : Value::unquoted(text);
    add({std::move(value.locate(at(mark))), count({1, std::ssize(text), 0}, mark)}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) throw at(mark).error("this alias stands inside what it refers to", "remove it");
    count(found->second.size, mark);
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Value::list(), mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Value::map(), mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Size {
    int64_t values;
    int64_t bytes;
    int depth;
  };
  struct Node {
    Value value;
    Size size;
  };
  struct OpenNode {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Value> key;
    std::map<std::string, int> key_lines;
    std::vector<Value> merged;  // the maps after `<<`
  };

  Location at(const YAML::Mark& mark) const { return line_of(start_, mark.line); }

  void check_tag(const std::string& tag, const YAML::Mark& mark) const {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      throw at(mark).error(fmt::format("the YAML tag '{}' is not supported", tag), "if it is text, put it in quotes");
    }
  }

  static void add_within_limits(Size& total, Size more, const Location& where) {
    total.values += more.values;
    total.bytes += more.bytes;
    if (total.values <= kMaxValues && total.bytes <= kMaxTextBytes) return;
    throw where.error(fmt::format("with its aliases expanded, this is over the limit of {} values or {}",
                                  format_count(kMaxValues), format_bytes(kMaxTextBytes)),
                      "use fewer aliases, and name a folder or a file_list in place of many files");
  }

  Size count(Size size, const YAML::Mark& mark) {
    add_within_limits(total_, size, at(mark));
    if (std::ssize(open_) + size.depth > kMaxDepth) {
      throw at(mark).error(fmt::format("this is nested over the limit of {} levels", kMaxDepth), "check the brackets");
    }
    return size;
  }

  void open(Value empty, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    check_tag(tag, mark);
    open_.push_back({{std::move(empty.locate(at(mark))), count({1, 0, 1}, mark)}, anchor});
  }

  void close() {
    OpenNode done = std::move(open_.back());
    open_.pop_back();
    for (const Value& map : done.merged) {
      if (!map.is_map()) throw map.location().error("'<<' needs a map, but got " + map.describe());
      for (const Member& member : map.members()) {
        if (done.key_lines.emplace(member.key, 0).second) done.node.value.members().push_back(member);
      }
    }
    add(std::move(done.node), done.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      // Anchors within anchors are each copied.
      add_within_limits(remembered_, node.size, node.value.location());
      anchored_.insert_or_assign(anchor, node);
    }
    if (open_.empty()) return set_root(std::move(node.value));
    OpenNode& parent = open_.back();
    Size& size = parent.node.size;
    size = {size.values + node.size.values, size.bytes + node.size.bytes, std::max(size.depth, node.size.depth + 1)};
    if (parent.node.value.is_list()) {
      parent.node.value.items().push_back(std::move(node.value));
    } else if (!parent.key) {
      parent.key = std::move(node.value);
    } else {
      add_member(parent, *std::exchange(parent.key, std::nullopt), std::move(node.value));
    }
  }

  static void add_member(OpenNode& map, const Value& key, Value value) {
    if (key.is_map()) throw key.location().error("YAML takes {{ for the start of a map", kQuoteExpressions);
    if (!key.is_scalar()) throw key.location().error("a key must be a name or a number, but got " + key.describe());
    check_key(key.text(), key.location());
    const auto [earlier, is_new] = map.key_lines.emplace(key.text(), key.location().line);
    if (!is_new) {
      const std::string first = earlier->second > 0 ? fmt::format(", first on line {}", earlier->second) : "";
      throw key.location().error(fmt::format("the key '{}' is given twice{}", key.text(), first), "keep one of them");
    }
    // Keys are looked up one by one.
    constexpr size_t kMostKeys = 10'000;
    if (map.key_lines.size() > kMostKeys)
      throw key.location().error(fmt::format("this map is over the limit of {} keys", format_count(kMostKeys)));
    value.locate(key.location());
    if (key.text() == "<<") {
      map.merged = value.is_list() ? value.items() : std::vector<Value>{value};
    } else {
      map.node.value.members().push_back({key.text(), std::move(value)});
    }
  }

  void set_root(Value value) {
    if (root_.is_null()) {
      root_ = std::move(value);
    } else if (!value.is_null()) {
      throw value.location().error("a second YAML document starts here",
                                   "remove the '---' or mend the indentation above, or make it a file of its own");
    }
  }

  std::string_view text_;
  Location start_;
  Value root_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Node> anchored_;
  Size total_{};
  Size remembered_{};
  int documents_ = 0;
};

bool has_unquoted_expression(const std::string& text, int line_index) {
  const std::vector<std::string> lines = split_text(text, '\n');
  const std::string line = line_index < 0 ? "" : lines[std::min<size_t>(line_index, lines.size() - 1)];
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if (quote == 0 && (line.compare(at, 2, "{{") == 0 || line.compare(at, 2, "{%") == 0)) return true;
    if (line[at] == '"' || line[at] == '\'') quote = quote == 0 ? line[at] : quote == line[at] ? '\0' : quote;
  }
  return false;
}

std::string hint_for(const std::string& complaint) {
  const auto about = [&](const char* word) { return complaint.find(word) != std::string::npos; };
  if (about("alias") || about("anchor")) return "a value that starts with * or &, such as a glob, needs quotes";
  if (about("escape") || about("hex")) return "write paths with / or in single quotes";
  if (about("flow")) {
    return "check that each { and [ is closed, on this line and above; inside { } or [ ], a glob or URL with brackets, "
           "braces or ? needs quotes, as in {files: 'B0[234].tif'}";
  }
  return "check the indentation, and the space after each colon, on this line and the one above";
}

// Double quotes also escape a no-break space, which the reader would take for a mistake.
bool needs_quotes(const std::string& text) {
  return text.find_first_of("#:?\t\r\n") != std::string::npos || text.find("\xC2\xA0") != std::string::npos;
}

void emit_text(YAML::Emitter& out, const std::string& text) {
  // yaml-cpp knows which texts break the syntax, but not which would read back as numbers.
  if (needs_quotes(text) || !Value::unquoted(text).is_text()) out << YAML::DoubleQuoted;
  out << text;
}

bool is_short_and_flat(const Value& list) {
  size_t length = 0;
  for (const Value& item : list.items()) length += item.is_list() || item.is_map() ? 1000 : item.text().size() + 2;
  return length < 80;
}

// A list's items go on a line each.
void emit(YAML::Emitter& out, const Value& value, bool one_line) {
  if (value.is_list()) {
    if (one_line || is_short_and_flat(value)) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Value& item : value.items()) emit(out, item, true);
    out << YAML::EndSeq;
  } else if (value.is_map()) {
    if (one_line || value.members().empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const Member& member : value.members()) {
      check_key(member.key, member.value.location());
      out << YAML::Key;
      if (needs_quotes(member.key)) out << YAML::DoubleQuoted;
      out << member.key << YAML::Value;
      emit(out, member.value, one_line);
    }
    out << YAML::EndMap;
  } else if (value.is_null()) {
    out << YAML::Null;
  } else if (value.is_text()) {
    emit_text(out, value.text());
  } else {
    out << value.text();
  }
}

}  // namespace

Value read_yaml_file(const std::filesystem::path& path, std::string_view what) {
  const Source source{.name = path.string(), .folder = path.parent_path().string()};
  return parse_yaml(read_text_file(path, what), {std::make_shared<Source>(source), 1});
}

Value parse_yaml(std::string_view text, const Location& start) {
  check_length(text, start);
  // Without a last line break, the parser accepts a quote that is never closed.
  const std::string whole = without_harmless_tabs(std::string(text)) + "\n#";
  check_lines(whole, start);
  std::istringstream stream(whole);
  YamlTreeBuilder builder(whole, start);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& problem) {
    const std::string hint =
        has_unquoted_expression(whole, problem.mark.line) ? kQuoteExpressions : hint_for(problem.msg);
    throw line_of(start, problem.mark.line).error("this is not valid YAML: " + problem.msg, hint);
  }
  return builder.take_root();
}

Value parse_argument(const std::string& text, const Location& where) {
  return text.find_first_of("[{'\"") == 0 ? parse_yaml(text, where) : Value::unquoted(text.empty() ? "~" : text, where);
}

std::string to_yaml(const Value& value) {
  YAML::Emitter out;
  emit(out, value, false);
  return std::string(out.c_str()) + "\n";
}

std::string to_yaml_line(const Value& value) {
  YAML::Emitter out;
  emit(out, value, true);
  return out.c_str();
}

}  // namespace delta::config
