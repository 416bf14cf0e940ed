#include "ml/options/output_options.h"

#include <charconv>
#include <cmath>
#include <map>

#include "base/wording.h"

namespace delta::ml {
namespace {

using config::Option;

// A bare number is refused: pixels and metres are equally likely to be meant.
config::Type<imagery::Measure> measure(std::string words, std::map<std::string, double> ground_units) {
  return {{std::move(words), config::shape("{type: string}")},
          [units = std::move(ground_units)](const config::Value& value) {
            if (!value.is_scalar()) throw config::Mismatch{value};
            std::string text = lower_case(value.text());
            std::erase(text, ' ');
            double amount = 0;
            const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), amount);
            if (problem != std::errc{} || !std::isfinite(amount) || amount <= 0) throw config::Mismatch{value};
            const std::string unit = text.substr(end - text.data());
            if (unit == "px") return imagery::Measure{amount, true};
            if (!units.contains(unit)) throw config::Mismatch{value, unit.empty() ? "add its unit" : ""};
            return imagery::Measure{amount * units.at(unit), false};
          }};
}

// A class's name may have an = in it.
std::vector<NamedThreshold> read_thresholds(const config::Value& value) {
  const config::Type<double> probability =
      config::number({.low = 0, .high = 1, .excludes_low = true, .excludes_high = true});
  std::vector<NamedThreshold> thresholds;
  for (const config::Value& item : value.is_list() ? value.items() : std::vector{value}) {
    for (const auto& [name, level] : item.members()) thresholds.push_back({name, probability.part(level)});
    if (item.is_map()) continue;
    const size_t sign = item.text().rfind('=');
    if (sign == std::string::npos || sign == 0) throw config::Mismatch{item};
    const config::Value level = config::Value::unquoted(trimmed(item.text().substr(sign + 1)), item.location());
    thresholds.push_back({trimmed(item.text().substr(0, sign)), probability.part(level)});
  }
  return thresholds;
}

}  // namespace

const Option<std::string> option::kEvaluationOutput(
    config::path(), {.key = "evaluate.output",
                     .help = "The map: a .tif file, or a folder for several images. `<image>_<model>.tif` when unset.",
                     .flag = "--output"});

const Option<std::string> option::kEvaluationProbabilities(
    config::path(), {.key = "evaluate.probabilities",
                     .help = "Also writes each class's probability, to a .tif file or a folder.",
                     .flag = "--probabilities"});

const Option<std::string> option::kConfidence(
    config::path(), {.key = "evaluate.confidence",
                     .help = "Also writes the probability of each pixel's class, to a .tif file or a folder.",
                     .flag = "--confidence"});

const Option<std::string> option::kNovelty(
    config::path(),
    {.key = "evaluate.novelty",
     .help =
         "Also writes how unlike the training data each pixel is, to a .tif file or a folder. Over 1 is unfamiliar.",
     .flag = "--novelty"});

const Option<std::string> option::kUnfamiliar(
    config::one_of({"stop", "map"}),
    {.key = "evaluate.unfamiliar",
     .help = "What to do with a scene that is mostly unlike the training data; stop when unset.",
     .flag = "--unfamiliar"});

const Option<std::string> option::kPolygons(
    config::path(), {.key = "evaluate.polygons",
                     .help = "Also writes the map as polygons, to a .gpkg or .geojson file or a folder.",
                     .flag = "--polygons"});

const Option<std::string> option::kPolygonFormat(config::one_of({"gpkg", "geojson"}),
                                                 {.key = "evaluate.polygon_format",
                                                  .help = "Of polygons in a folder; gpkg when unset.",
                                                  .flag = "--polygon-format"});

const Option<imagery::Measure> option::kMinArea(
    measure("an area such as 500m2, 0.5ha, 1km2, 2ac or 20px",
            {{"m2", 1}, {"m²", 1}, {"ha", 1e4}, {"km2", 1e6}, {"km²", 1e6}, {"ac", 4046.8564224}}),
    {.key = "evaluate.min_area",
     .help = "The minimum mapping unit, as in 0.5ha or 20px. Smaller patches join a neighbour, in the map too.",
     .flag = "--min-area"});

const Option<imagery::Measure> option::kSimplify(
    measure("a length such as 15m, 50ft or 1.5px", {{"m", 1}, {"km", 1000}, {"ft", 0.3048}}),
    {.key = "evaluate.simplify",
     .help = "Lets polygons' borders move this far to straighten them, as in 15m or 1.5px. Neighbours still fit.",
     .flag = "--simplify"});

const Option<std::string> option::kAreas(
    config::path(), {.key = "evaluate.areas",
                     .help = "Also writes the ground area of each class in each image, to one .csv file.",
                     .flag = "--areas"});

const Option<std::string> option::kQuicklook(config::path(),
                                             {.key = "evaluate.quicklook",
                                              .help = "Also draws the map with a legend, to a .png file or a folder.",
                                              .flag = "--quicklook"});

const Option<std::string> option::kMappedArea(
    config::path(), {.key = "evaluate.aoi",
                     .help = "A vector file of polygons. Ground outside them is nodata in every output.",
                     .flag = "--aoi"});

const Option<bool> option::kSkipExisting(
    config::boolean(), {.key = "evaluate.skip_existing",
                        .help = "Skips images whose outputs were made from the same model, input and options.",
                        .flag = "--skip-existing"});

const Option<bool> option::kAverageViews(
    config::boolean(), {.key = "evaluate.tta",
                        .help = "Averages over flips and quarter turns of the imagery, in eight times the time.",
                        .flag = "--tta"});

const Option<std::vector<std::string>> option::kPartners(
    config::one_or_more(config::path()), {.key = "evaluate.with",
                                          .help = "Further models of the same classes, with which MODEL is averaged.",
                                          .flag = "--with"});

const Option<std::vector<NamedThreshold>> option::kThresholds(
    {{"CLASS=P as in water=0.3, a list of them, or a map from class to probability"}, read_thresholds},
    {.key = "evaluate.threshold",
     .help = "Gives CLASS where its probability is at least P, and nowhere else. A lower P finds more of it.",
     .flag = "--threshold"});

const config::OptionList& output_options() {
  static const config::OptionList options = {&option::kEvaluationOutput, &option::kEvaluationProbabilities,
                                             &option::kConfidence,       &option::kPolygons,
                                             &option::kPolygonFormat,    &option::kMinArea,
                                             &option::kSimplify,         &option::kAreas,
                                             &option::kQuicklook,        &option::kMappedArea,
                                             &option::kSkipExisting,     &option::kAverageViews,
                                             &option::kPartners,         &option::kNovelty,
                                             &option::kUnfamiliar,       &option::kThresholds};
  return options;
}

}  // namespace delta::ml
