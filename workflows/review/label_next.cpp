#include "workflows/review/label_next.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/collect.h"
#include "base/progress.h"
#include "cluster/ranks/devices.h"
#include "imagery/grids/grid_mapping.h"
#include "imagery/labels/placed_labels.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/search/scene_search.h"
#include "ml/novelty/first_look.h"
#include "ml/opinions/undrawn.h"
#include "ml/options/place_options.h"
#include "ml/options/training_options.h"
#include "workflows/mapping/image_mapper.h"
#include "workflows/review/open_ground.h"
#include "workflows/review/square_choice.h"

namespace delta::ml {
namespace {

constexpr int64_t kUsualPlaces = 20;
// So that ground which the model is sure of still counts, in case it is wrong there.
constexpr double kLeastNeed = 0.05;

// When a pass over the ground has seen enough.
struct SearchBudget {
  int64_t work;  // as SquareReader counts it
  int64_t most_squares;
  int64_t fewest_squares;  // it goes on until it has these
};

struct FoundSquares {
  std::vector<SquareTraits> squares;
  bool are_all = true;
};

using BlockReader = std::function<std::vector<SquareTraits>(const Piece&)>;

FoundSquares search_ground(const OpenGround& ground, int64_t side, const SquareReader& reader,
                           const SearchBudget& budget, const char* title, const BlockReader& read) {
  double pixels = 0;
  for (const GroundImage& image : ground.images()) pixels += static_cast<double>(image.size.area());
  Progress progress(title, std::min(pixels, static_cast<double>(budget.work)) / 1e6, "Mpx");
  const int64_t start = reader.work();
  FoundSquares found;
  found.are_all = ground.visit_blocks(side, [&](const Piece& block) {
    const int64_t before = reader.work();
    const auto count = std::ssize(found.squares);
    if (count >= budget.fewest_squares && (before - start >= budget.work || count >= budget.most_squares)) return false;
    std::ranges::move(read(block), std::back_inserter(found.squares));
    progress.advance(static_cast<double>(reader.work() - before) / 1e6);
    return true;
  });
  return found;
}

FoundSquares search_labelled(OpenGround& ground, SquareReader& reader, int64_t side) {
  const SearchBudget budget{.work = 16'000'000, .most_squares = 4000, .fewest_squares = 1};
  return search_ground(ground, side, reader, budget, "reading labelled ground", [&](const Piece& block) {
    const std::vector<imagery::Window> squares = ground.labelled_squares(block, side);
    if (squares.empty()) return std::vector<SquareTraits>();
    return reader.read_labelled(ground.scene(block.scene), block, squares,
                                ground.images()[block.scene].labelled->coverage);
  });
}

// Squares with nodata serve only where there are few without, as in a scene with stripes.
FoundSquares search_free(OpenGround& ground, SquareReader& reader, int64_t side, int64_t wanted) {
  const SearchBudget budget{.work = 32'000'000, .most_squares = 20'000, .fewest_squares = 4 * wanted};
  FoundSquares found = search_ground(ground, side, reader, budget, "looking for places", [&](const Piece& block) {
    const std::vector<imagery::Window> squares = ground.free_squares(block, side);
    return squares.empty() ? std::vector<SquareTraits>() : reader.read_free(ground.scene(block.scene), block, squares);
  });
  if (4 * std::ranges::count(found.squares, false, &SquareTraits::has_gaps) >= std::ssize(found.squares))
    std::erase_if(found.squares, [](const SquareTraits& square) { return square.has_gaps; });
  return found;
}

// A few minutes' drawing, and small enough that the largest image has 64 of them.
int64_t usual_side(const OpenGround& ground) {
  int64_t largest = 0;
  for (const GroundImage& image : ground.images())
    largest = std::max(largest, std::min(image.size.rows, image.size.columns));
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(largest / 8, 8, 64))));
}

// The classes of a model, and how much of the labels each has.
class ClassShares {
 public:
  ClassShares(const Model& model, const Dataset& labelled) {
    if (!model.has_classes()) return;
    for (const imagery::MapClass& each : model.classes) {
      const bool by_name = std::ranges::count(labelled.classes, each.name, &imagery::MapClass::name) > 0;
      const auto same = std::ranges::find_if(labelled.classes, [&](const imagery::MapClass& other) {
        return by_name ? other.name == each.name : other.value == each.value;
      });
      const int64_t pixels =
          same == labelled.classes.end() ? 0 : labelled.class_pixels[same - labelled.classes.begin()];
      shares_.push_back(static_cast<double>(pixels) / static_cast<double>(labelled.labelled_pixels()));
    }
  }

  double share(size_t index) const { return shares_[index]; }
  // From 1 to 4. A class is rare if it has under a quarter of an even share.
  double rarity(size_t index) const {
    const double even = 1 / static_cast<double>(shares_.size());
    return std::sqrt(std::clamp(even / 4 / std::max(shares_[index], 1e-9), 1.0, 16.0));
  }
  double rarity(const SquareTraits& square) const {
    double mean = 1;
    for (size_t index = 0; index < square.classes.size(); ++index) mean += square.classes[index] * (rarity(index) - 1);
    return mean;
  }
  // The rare class that the square has most of, if that is enough to draw.
  std::optional<size_t> rare_in(const SquareTraits& square) const {
    std::optional<size_t> most;
    for (size_t index = 0; index < square.classes.size(); ++index) {
      if (rarity(index) > 1 && square.classes[index] > (most ? square.classes[*most] : 0.1F)) most = index;
    }
    return most;
  }

 private:
  std::vector<double> shares_;
};

std::pair<NextPlace::Kind, std::string> reason_for(const SquareTraits& square, const Model& model,
                                                   const ClassShares& shares) {
  constexpr double kWorthNaming = 0.25;
  using Kind = NextPlace::Kind;
  const double unsure = square.unsure.value_or(0);
  if (square.unfamiliar >= std::max(unsure, kWorthNaming))
    return {Kind::new_ground, fmt::format("{} of it is unlike any labelled pixel", describe_share(square.unfamiliar))};
  if (const std::optional<size_t> rare = shares.rare_in(square)) {
    return {Kind::rare_class, fmt::format("it seems to hold {}, which is {} of the labels", model.classes[*rare].name,
                                          describe_share(shares.share(*rare)))};
  }
  if (unsure < kWorthNaming) return {Kind::variety, "it adds variety to the labels"};
  if (!model.has_classes()) return {Kind::unsure, "the models disagree on its values"};
  return {Kind::unsure, fmt::format("the model is unsure between {} and {}", model.classes[square.rivals[0]].name,
                                    model.classes[square.rivals[1]].name)};
}

NextPlace describe_choice(const SquareTraits& square, const imagery::Scene& scene, const Model& model,
                          const ClassShares& shares) {
  auto [kind, reason] = reason_for(square, model, shares);
  NextPlace place{.image = scene.path(),
                  .window = square.place.window,
                  .geometry = imagery::ImageGeometry(grid_of(scene.info())).box(square.place.window),
                  .kind = kind,
                  .reason = std::move(reason),
                  .unsure = square.unsure.value_or(NAN),
                  .unfamiliar = square.unfamiliar};
  if (model.has_classes())
    place.expected = model.classes[std::ranges::max_element(square.classes) - square.classes.begin()].name;
  return place;
}

std::vector<SquareChoice> choose_apart(const OpenGround& ground, SquaresToChoose request) {
  std::map<size_t, std::vector<imagery::Window>> taken;
  request.claim = [&](const SquareTraits& square) {
    const auto overlaps = [&](const imagery::Window& other) {
      return !intersection(square.place.window, other).empty();
    };
    if (std::ranges::any_of(taken[square.place.scene], overlaps)) return false;
    for (const Piece& piece : ground.in_all_images(square.place)) taken[piece.scene].push_back(piece.window);
    return true;
  };
  return choose_squares(request);
}

// Wrong units would pass for new ground, and its labels would then spoil the training. Finding the cause is slow, so
// only the images that were chosen are judged.
void refuse_misread_images(OpenGround& ground, const std::set<size_t>& chosen, const InputDescription& inputs) {
  for (const size_t image : chosen) {
    if (ground.images()[image].is_training_image) continue;
    const SceneToJudge subject{ground.scene(image), inputs};
    const FirstLook look = look_at(subject);
    if (look.verdict != Familiarity::unfamiliar) continue;
    const Diagnosis diagnosis = diagnose(subject, look, kUnlabelledData.images);
    if (diagnosis.is_correctable)
      throw Error(diagnosis.problem, diagnosis.remedy + "; or leave it out of --unlabelled");
  }
}

bool has_implied_background(const Dataset& labelled) {
  const imagery::BurntLabels* features = features_of(labelled.scenes.front());
  return features != nullptr && features->has_background();
}

std::string why_none_is_free(const OpenGround& ground, const Dataset& labelled, int64_t side) {
  double pixels = 0;
  int64_t longest = 0;
  for (const GroundImage& image : ground.images()) {
    pixels += static_cast<double>(image.size.area());
    longest = std::max({longest, image.size.rows, image.size.columns});
  }
  const double share = static_cast<double>(labelled.labelled_pixels()) / pixels;
  if (share > 0.9 && has_implied_background(labelled)) {
    return "Ground without a feature counts as background, so all is labelled. Name the finished areas with "
           "--label-aoi, or more images with --unlabelled.";
  }
  if (share > 0.9)
    return fmt::format("The labels cover {} of the images. Name more with --unlabelled.", describe_share(share));
  if (side >= longest)
    return fmt::format("A square of {} pixels takes in a whole image, with its labels. Try a smaller --place-size.",
                       side);
  return "Each square holds a label or nodata, or lies where none is wanted. Name more images with --unlabelled, or "
         "try a "
         "smaller --place-size.";
}

std::string advice_for(const NextPlaces& places, const OpenGround& ground, const Dataset& labelled,
                       bool are_beyond_label_area) {
  if (places.list.empty()) return why_none_is_free(ground, labelled, places.side);
  const bool share_coordinates =
      ground.images().size() > 1 && !is_placed(labelled.scenes.front().image->info().georeference);
  const std::string keep_apart =
      share_coordinates ? " Give that file a text field `image`, or a square will count for every image." : "";
  if (are_beyond_label_area)
    return "They lie outside labels.aoi. Add each to that file once you have labelled it." + keep_apart;
  if (has_implied_background(labelled)) {
    return "Ground without a feature counts as background. Draw all objects in a place, and add it to --label-aoi." +
           keep_apart;
  }
  if (std::ssize(places.list) < places.wanted)
    return "No more squares are free. Name more images with --unlabelled, or try a smaller --place-size.";
  return "";
}

}  // namespace

void check_place_settings(const config::Config& config, const InputDescription& inputs) {
  if (const auto path = config.find(option::kPlaceArea)) const imagery::Area area(*path);
  const imagery::ImageSettings images = image_settings(config, kUnlabelledData);
  if (images.selection.empty()) return;
  const imagery::FileSelection labels = unlabelled_dataset_settings(config, kTrainingData).labels.selection;
  const imagery::FoundFiles found = find_scenes(for_model(images, inputs), labels, imagery::Joining::neighbours);
  open_for_model(found.files.at(0).read_info(), inputs, std::make_shared<imagery::RasterCache>(scene_cache_bytes()));
}

NextPlaces find_places_to_label(const config::Config& config, const Dataset& labelled, std::span<const Model> models) {
  const Model& model = models.front();
  const auto seed = static_cast<uint64_t>(config.get(option::kSeed));
  OpenGround ground(config, labelled, model.inputs, seed);
  NextPlaces places{.wanted = config.find(option::kPlaces).value_or(kUsualPlaces),
                    .side = config.find(option::kPlaceSize).value_or(usual_side(ground))};
  Engine engine = make_engine(config, Work::mapping);
  SquareReader reader(engine, models);
  const FoundSquares known = search_labelled(ground, reader, places.side);
  FoundSquares free = search_free(ground, reader, places.side, places.wanted);
  const bool goes_beyond = free.squares.empty() && ground.go_beyond_label_area();
  if (goes_beyond) free = search_free(ground, reader, places.side, places.wanted);
  places.candidates = std::ssize(free.squares);
  places.is_sampled = !free.are_all || ground.is_sampled();

  const ClassShares shares(model, labelled);
  const std::vector<double> needs = collect(free.squares, [&](const SquareTraits& square) {
    return (kLeastNeed + square.unsure.value_or(0) + square.unfamiliar) * shares.rarity(square);
  });
  const std::vector<SquareChoice> choices =
      choose_apart(ground, {free.squares, needs, known.squares, places.wanted, seed});
  std::set<size_t> chosen_images;
  for (const SquareChoice& choice : choices) {
    const SquareTraits& square = free.squares[choice.square];
    chosen_images.insert(square.place.scene);
    NextPlace place = describe_choice(square, ground.scene(square.place.scene), model, shares);
    place.score = choice.gain > 0 ? choice.gain / choices.front().gain : 0;
    place.reason += fmt::format("; it stands for {} of the unlabelled ground", describe_share(choice.stands_for));
    places.list.push_back(std::move(place));
  }
  refuse_misread_images(ground, chosen_images, model.inputs);
  std::vector<std::string> crss = collect(places.list, [](const NextPlace& place) { return place.geometry.crs; });
  if (crss.empty()) crss = {labelled.scenes.front().image->info().georeference.crs};
  places.crs = imagery::common_crs(crss);
  places.advice = advice_for(places, ground, labelled, goes_beyond);
  return places;
}

}  // namespace delta::ml
