#include "imagery/rasters/color_conventions.h"

#include <algorithm>
#include <cctype>
#include <span>
#include <string_view>
#include <vector>

#include "base/wording.h"

namespace delta::imagery {
namespace {

// Of a name's terms, the last of the highest rank counts: a "forest road" is a road, and "burnt forest" is burnt.
enum class TermRank { absence, vague, cover, state };

struct CoverTerms {
  Color color;
  TermRank rank;
  std::string_view words;  // in the singular
  bool is_grey = false;    // and so light that its absence must be dark
};

constexpr Color kLightAbsence = 0xdedede;
constexpr Color kDarkAbsence = 0x6b6b6b;

// The hues are those that ESA's WorldCover, the NLCD and CORINE mostly share. Their lightness is set so that the
// commonest stay apart without red or green.
constexpr CoverTerms kCoverTerms[] = {
    {0x2166c4, TermRank::cover, "water lake sea ocean reservoir pond lagoon estuary freshwater seawater"},
    {0x4f9be8, TermRank::cover, "river stream canal creek waterway watercourse pool"},
    {0x70cdff, TermRank::cover, "flood flooding floodwater inundation"},
    {0x36aba7, TermRank::cover, "wetland marsh saltmarsh swamp bog fen peat peatland reed"},
    {0x36aba7, TermRank::state, "flooded inundated"},
    {0x12a07a, TermRank::state, "mangrove"},
    {0x0e5a1c, TermRank::cover,
     "forest forested rainforest tree treed wood wooded woodland jungle canopy conifer coniferous evergreen "
     "needleleaf pine spruce"},
    {0x3f9440, TermRank::cover, "deciduous broadleaf broadleaved hardwood plantation orchard"},
    {0x62b866, TermRank::vague, "vegetation vegetated veg greenery park"},
    {0x95cc62, TermRank::cover, "grass herbaceous meadow pasture prairie lawn rangeland steppe savanna savannah"},
    {0xb99000, TermRank::cover, "shrub scrub bush heath brush chaparral"},
    {0xc9d6a8, TermRank::cover, "moss lichen tundra"},
    {0xffe538, TermRank::cover,
     "crop agriculture agricultural farm farming arable cultivated cultivation cereal wheat maize corn rice paddy "
     "soy soybean barley"},
    {0xffe538, TermRank::vague, "field"},
    {0xd64a4b, TermRank::cover, "urban built builtup developed settlement city town village residential artificial"},
    {0xd64a4b, TermRank::cover, "building house housing roof rooftop"},
    {0x9c4f96, TermRank::cover, "industrial industry commercial"},
    {0x606068, TermRank::cover, "road street highway motorway asphalt pavement paved rail railway railroad runway"},
    {0x9a9aa0, TermRank::cover, "impervious concrete parking", true},
    {0xc7b096, TermRank::cover, "bare barren soil dirt fallow", true},
    {0xc7b096, TermRank::vague, "land ground earth", true},
    {0xf0dfae, TermRank::cover, "sand beach dune desert", true},
    {0x8c8279, TermRank::cover, "rock rocky stone gravel scree bedrock"},
    {0xeefaff, TermRank::cover, "snow", true},
    {0xbfe8f5, TermRank::cover, "ice glacier", true},
    {0xf4f4f4, TermRank::cover, "cloud cloudy cirrus", true},
    {0x33303d, TermRank::state, "shadow"},
    {0x6b1f14, TermRank::state, "burn burnt burned fire wildfire"},
    {0xf07f34, TermRank::state,
     "deforestation deforested loss lost cleared clearing clearcut logged felled dead damage damaged destroyed"},
    {0xf07f34, TermRank::cover, "change changed"},
    {kLightAbsence, TermRank::absence,
     "background bg other none nothing rest unknown unclassified unlabelled unlabeled nodata negative clutter"},
};

bool is_among(std::string_view word, std::string_view words) {
  for (size_t start = 0; start < words.size();) {
    const size_t end = std::min(words.find(' ', start), words.size());
    if (words.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

// Null if there are none. The word may be a plural, or end as "grassland" and "waterbodies" do.
const CoverTerms* terms_with(std::string_view word) {
  for (const std::string_view ending :
       {"", "s", "es", "land", "lands", "area", "areas", "body", "bodies", "cover", "soil", "ground", "field"}) {
    if (!word.ends_with(ending)) continue;
    const std::string_view stem = word.substr(0, word.size() - ending.size());
    const auto* found =
        std::ranges::find_if(kCoverTerms, [&](const CoverTerms& terms) { return is_among(stem, terms.words); });
    if (found != std::end(kCoverTerms)) return found;
  }
  return nullptr;
}

// "nonforest" is two words, and so is "treeless".
void add_name_word(const std::string& word, std::vector<std::string>& words) {
  const auto splits_at = [&](size_t place, bool is_known) {
    if (is_known) words.insert(words.end(), {word.substr(0, place), word.substr(place)});
    return is_known;
  };
  if (terms_with(word) == nullptr) {
    for (const std::string_view front : {"non", "not", "no", "un"}) {
      if (word.starts_with(front) && splits_at(front.size(), terms_with(word.substr(front.size())) != nullptr)) return;
    }
    for (const std::string_view back : {"less", "free"}) {
      const size_t place = word.size() - back.size();
      if (word.ends_with(back) && splits_at(place, terms_with(word.substr(0, place)) != nullptr)) return;
    }
  }
  if (!word.empty()) words.push_back(word);
}

// In small letters. Digits and marks part words, and so does a capital after a small letter.
std::vector<std::string> words_of_class_name(const std::string& name) {
  std::vector<std::string> words;
  std::string word;
  unsigned char before = ' ';
  for (const unsigned char letter : name) {
    const bool is_letter = std::isalpha(letter) != 0 || letter >= 0x80;
    if (!is_letter || (std::isupper(letter) != 0 && std::islower(before) != 0)) {
      add_name_word(lower_case(word), words);
      word.clear();
    }
    if (is_letter) word += static_cast<char>(letter);
    if (letter == '!' && words.empty()) words.emplace_back("not");
    before = letter;
  }
  add_name_word(lower_case(word), words);
  return words;
}

// "no" denies all that follows it, as in "no standing water". "non" denies one word, so that "non-irrigated arable"
// is arable.
bool is_denied(std::span<const std::string> words, size_t place) {
  const auto denies_the_rest = [](const std::string& word) {
    return is_among(word, "no not without except excluding neither than but absence lack former formerly");
  };
  const std::span before = words.first(place);
  const std::span after = words.subspan(place + 1);
  if (std::ranges::any_of(before, denies_the_rest)) return true;
  if (!before.empty() && is_among(before.back(), "non un")) return true;
  if (before.size() > 1 && before.back() == "of" && before[place - 2] == "free") return true;
  if (after.empty()) return false;
  return is_among(after[0], "free less") || is_among(after.back(), "no not none false absent absence negative");
}

}  // namespace

std::optional<ColorConvention> color_convention_for(const std::string& name) {
  // The terms of "forest with shrubs" and "snow and ice" that count are those in front.
  constexpr std::string_view kLinks = "with and or in on under near";
  // A Unicode hyphen, dash or fixed space would pass for part of a word.
  std::string plain = name;
  for (const char* mark : {"\u00a0", "\u2010", "\u2011", "\u2013", "\u2014"}) plain = replace_all(plain, mark, " ");
  const std::vector<std::string> words = words_of_class_name(plain);
  const CoverTerms* chosen = nullptr;
  const CoverTerms* denied = nullptr;
  for (size_t place = 0; place < words.size(); ++place) {
    if (chosen != nullptr && chosen->rank > TermRank::vague && is_among(words[place], kLinks)) break;
    const CoverTerms* terms = terms_with(words[place]);
    if (terms == nullptr) continue;
    if (is_denied(words, place)) {
      if (denied == nullptr) denied = terms;
    } else if (chosen == nullptr || terms->rank >= chosen->rank) {
      chosen = terms;
    }
  }
  // "non-forest land" is an absence, and so are "non-forest trees".
  if (denied != nullptr && (chosen == nullptr || chosen->rank <= TermRank::vague || chosen->color == denied->color)) {
    if (denied->rank == TermRank::absence) return std::nullopt;
    return ColorConvention{denied->is_grey ? kDarkAbsence : kLightAbsence, true};
  }
  if (chosen == nullptr) return std::nullopt;
  return ColorConvention{chosen->color, chosen->rank == TermRank::absence};
}

}  // namespace delta::imagery
