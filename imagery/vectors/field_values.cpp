#include "imagery/vectors/field_values.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <clocale>
#include <cwctype>
#include <string>

namespace delta::imagery {
namespace {

constexpr std::u32string_view kMissing[] = {U"",     U"na",     U"n/a", U"n.a.", U"n.a",    U"#n/a",    U"<na>", U"nan",
                                            U"null", U"<null>", U"\\n", U"-",    U"nodata", U"no data", U"?",    U"--"};

// Without spaces and a plus sign. Empty if it is not ASCII.
std::string plain(std::string_view text) {
  std::string ascii;
  for (const char32_t character : folded_name(text)) {
    const char32_t simple = character == U'\u2212' ? U'-' : character;
    if (simple > 127) return {};
    ascii += static_cast<char>(simple);
  }
  return ascii.starts_with('+') ? ascii.substr(1) : ascii;
}

template <class Number>
std::optional<Number> parsed(const std::string& text) {
  Number number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, fault] = std::from_chars(text.data(), end, number);
  return stop == end && fault == std::errc() ? std::optional(number) : std::nullopt;
}

bool may_part_thousands(const std::string& text) {
  const size_t comma = text.find(',');
  return comma != std::string::npos && comma + 4 == text.size();
}

// Each of `composed` is the letter at the same place in `bases`, followed by the mark.
struct Accent {
  char32_t mark;
  std::u32string_view composed;
  std::u32string_view bases;
};

// The canonical decompositions in Unicode 14 of kana, and of small Latin, modern Greek and Cyrillic letters.
constexpr Accent kAccents[] = {
    {0x0300, U"àèìòùǜǹѐѝḕṑẁầằềồờừỳ", U"aeiouünеиēōwâăêôơưy"},
    {0x0301, U"áéíóúýćĺńŕśźǘǵǻǽǿΐάέήίΰόύώѓќḉḗḯḱḿṍṓṕṹẃấắếốớứ", U"aeiouyclnrszügåæøϊαεηιϋουωгкçēïkmõōpũwâăêôơư"},
    {0x0302, U"âêîôûĉĝĥĵŝŵŷẑậệộ", U"aeioucghjswyzạẹọ"},
    {0x0303, U"ãñõĩũṽẫẵẽễỗỡữỹ", U"anoiuvâăeêôơưy"},
    {0x0304, U"āēīōūǖǟǡǣǭȫȭȱȳӣӯḡḹṝ", U"aeiouüäȧæǫöõȯyиуgḷṛ"},
    {0x0306, U"ăĕğĭŏŭйўӂӑӗḝặ", U"aegiouиужаеȩạ"},
    {0x0307, U"ċėġżȧȯḃḋḟḣṁṅṗṙṡṥṧṩṫẇẋẏẛ", U"cegzaobdfhmnprsśšṣtwxyſ"},
    {0x0308, U"äëïöüÿϊϋёїӓӛӝӟӥӧӫӭӱӵӹḧṏṻẅẍẗ", U"aeiouyιυеіаәжзиоөэучыhõūwxt"},
    {0x0309, U"ảẩẳẻểỉỏổởủửỷ", U"aâăeêioôơuưy"},
    {0x030a, U"åůẘẙ", U"auwy"},
    {0x030b, U"őűӳ", U"ouу"},
    {0x030c, U"čďěľňřšťžǎǐǒǔǚǧǩǯǰȟ", U"cdelnrstzaiouügkʒjh"},
    {0x030f, U"ȁȅȉȍȑȕѷ", U"aeioruѵ"},
    {0x0311, U"ȃȇȋȏȓȗ", U"aeioru"},
    {0x031b, U"ơư", U"ou"},
    {0x0323, U"ḅḍḥḳḷṃṇṛṣṭṿẉẓạẹịọợụựỵ", U"bdhklmnrstvwzaeioơuưy"},
    {0x0324, U"ṳ", U"u"},
    {0x0325, U"ḁ", U"a"},
    {0x0326, U"șț", U"st"},
    {0x0327, U"çģķļņŗşţȩḑḩ", U"cgklnrstedh"},
    {0x0328, U"ąęįųǫ", U"aeiuo"},
    {0x032d, U"ḓḙḽṋṱṷ", U"delntu"},
    {0x032e, U"ḫ", U"h"},
    {0x0330, U"ḛḭṵ", U"eiu"},
    {0x0331, U"ḇḏḵḻṉṟṯẕẖ", U"bdklnrtzh"},
    {0x3099, U"がぎぐげござじずぜぞだぢづでどばびぶべぼゔガ", U"かきくけこさしすせそたちつてとはひふへほうカ"},
    {0x3099, U"ギグゲゴザジズゼゾダヂヅデドバビブベボヴヷヸ", U"キクケコサシスセソタチツテトハヒフヘホウワヰ"},
    {0x3099, U"ヹヺ", U"ヱヲ"},
    {0x309a, U"ぱぴぷぺぽパピプペポ", U"はひふへほハヒフヘホ"},
};

// Removes it from `text`. A byte that is not UTF-8 stands for itself, as in Latin-1.
char32_t take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(first));
  const bool is_sequence =
      length >= 2 && length <= std::min<size_t>(4, text.size()) &&
      std::ranges::all_of(text.substr(1, length - 1), [](char byte) { return (byte & 0xc0) == 0x80; });
  char32_t character = is_sequence ? first & (0x7fU >> length) : first;
  for (size_t at = 1; is_sequence && at < length; ++at) character = character << 6 | (text[at] & 0x3f);
  text.remove_prefix(is_sequence ? length : 1);
  return character;
}

char32_t small_letter(char32_t character) {
  static const auto kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  // By way of the capital, which the two small sigmas share.
  return kUnicode != nullptr ? towlower_l(towupper_l(character, kUnicode), kUnicode) : std::towlower(character);
}

bool is_mark(char32_t character) { return character >= 0x300 && character < 0x370; }

void append_decomposed(char32_t character, std::u32string& text) {
  constexpr char32_t kFirstHangul = 0xac00;
  constexpr char32_t kVowels = 21;
  constexpr char32_t kFinals = 28;
  if (character >= kFirstHangul && character <= 0xd7a3) {
    const char32_t index = character - kFirstHangul;
    text += static_cast<char32_t>(0x1100 + index / (kVowels * kFinals));
    text += static_cast<char32_t>(0x1161 + index / kFinals % kVowels);
    if (index % kFinals > 0) text += static_cast<char32_t>(0x11a7 + index % kFinals);
    return;
  }
  for (const Accent& accent : kAccents) {
    const size_t index = accent.composed.find(character);
    if (index == std::u32string_view::npos) continue;
    append_decomposed(accent.bases[index], text);
    text += accent.mark;
    return;
  }
  text += character;
}

}  // namespace

std::optional<int64_t> whole_number_in(std::string_view text) {
  std::string digits = plain(text);
  if (may_part_thousands(digits)) return std::nullopt;
  const size_t point = digits.find_first_of(".,");
  if (point != std::string::npos && digits.find_first_not_of('0', point + 1) == std::string::npos) digits.resize(point);
  return parsed<int64_t>(digits);
}

std::optional<double> decimal_in(std::string_view text, bool comma_is_decimal) {
  std::string digits = plain(text);
  if (!comma_is_decimal && may_part_thousands(digits)) return std::nullopt;
  std::ranges::replace(digits, ',', '.');
  return parsed<double>(digits);
}

bool means_missing(std::string_view text) { return std::ranges::count(kMissing, folded_name(text)) > 0; }

std::u32string folded_name(std::string_view name) {
  constexpr std::u32string_view kSpaces = U" \t\r\n\u00a0\u3000";
  std::u32string folded;
  while (!name.empty()) {
    const char32_t character = take_character(name);
    if (kSpaces.find(character) == std::u32string_view::npos) {
      append_decomposed(small_letter(character), folded);
    } else if (!folded.empty() && folded.back() != U' ') {
      folded += U' ';
    }
  }
  if (folded.ends_with(U' ')) folded.pop_back();
  // A letter's marks may come in either order.
  for (auto first = folded.begin(); first != folded.end();) {
    first = std::find_if(first, folded.end(), is_mark);
    const auto end = std::find_if_not(first, folded.end(), is_mark);
    std::sort(first, end);
    first = end;
  }
  return folded;
}

}  // namespace delta::imagery
