#include "workflows/review/open_ground.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <set>
#include <utility>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/labels/placed_labels.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/search/scene_search.h"
#include "ml/data/shuffle.h"
#include "ml/opinions/undrawn.h"
#include "ml/options/place_options.h"
#include "workflows/mapping/image_mapper.h"

namespace delta::ml {
namespace {

using imagery::AreaOnGrid;
using imagery::Window;

// Even chips of one square each then offer a choice for the most places that can be asked for.
constexpr int64_t kMostImagesWithoutLabels = 4000;
// A block is large enough that the network's halo costs little, and small enough that a sample has many.
constexpr int64_t kBlockPixels = 512;
constexpr int64_t kMostSquaresAlongBlock = 16;

// Each scene once, the training images first.
std::vector<GroundImage> find_ground_images(const config::Config& config, const InputDescription& inputs) {
  const imagery::FileSelection labels = unlabelled_dataset_settings(config, kTrainingData).labels.selection;
  std::set<std::filesystem::path> known;
  std::vector<GroundImage> images;
  for (const bool is_training : {true, false}) {
    const imagery::ImageSettings settings = image_settings(config, is_training ? kTrainingData : kUnlabelledData);
    if (settings.selection.empty()) continue;
    imagery::FoundFiles found = find_scenes(for_model(settings, inputs), labels, imagery::Joining::neighbours);
    for (imagery::FoundFile& file : found.files) {
      if (known.insert(identity_of(file.path)).second)
        images.push_back({.file = std::move(file), .is_training_image = is_training});
    }
  }
  return images;
}

// Takes each number under `count` to another, with no list of them. Each round permutes the numbers under a power of
// two, and results that are too large go round again.
uint64_t permuted(uint64_t number, uint64_t count, uint64_t seed) {
  const auto bits = static_cast<int>(std::bit_width(count));
  do {
    for (uint64_t round = 0; round < 3; ++round) {
      const uint64_t key = combine_bits(seed, round);
      number = (number * (key | 1) + (key >> 32)) & ((uint64_t{1} << bits) - 1);
      number ^= number >> (bits / 2 + 1);
    }
  } while (number >= count);
  return number;
}

std::vector<Window> squares_in(const Window& block, int64_t side) {
  const imagery::Size size{std::min(side, block.rows), std::min(side, block.columns)};
  std::vector<Window> squares = cut_into_windows(block, size);
  for (Window& square : squares)
    square = {square.end_row() - size.rows, square.end_column() - size.columns, size.rows, size.columns};
  return squares;
}

// Removes the squares that have a pixel inside the area, or else those that have one outside.
void drop_squares(std::vector<Window>& squares, const Window& block, const AreaOnGrid& area, bool inside) {
  if (squares.empty()) return;
  if (!area.touches(block)) {
    if (!inside) squares.clear();
    return;
  }
  std::vector<uint8_t> marks;
  area.mask(block, marks);
  std::erase_if(squares, [&](const Window& square) {
    for (int64_t row = square.row; row < square.end_row(); ++row) {
      const auto line = std::span(marks).subspan(block.index_of(row, square.column), square.columns);
      if (std::ranges::find(line, inside ? 1 : 0) != line.end()) return true;
    }
    return false;
  });
}

}  // namespace

OpenGround::OpenGround(const config::Config& config, const Dataset& labelled, const InputDescription& inputs,
                       uint64_t seed)
    : inputs_(inputs),
      seed_(seed),
      scored_(config, labelled, inputs),
      cache_(std::make_shared<imagery::RasterCache>(scene_cache_bytes())) {
  if (const auto path = config.find(option::kPlaceArea)) place_area_.emplace(*path);
  const imagery::LabelSettings labels = unlabelled_dataset_settings(config, kTrainingData).labels;
  if (!labels.aoi.empty()) label_area_.emplace(labels.aoi, labels.aoi_layer);
  add_images(config, labelled);
}

void OpenGround::add_images(const config::Config& config, const Dataset& labelled) {
  std::map<std::filesystem::path, GroundImage> others;
  for (GroundImage& image : find_ground_images(config, inputs_)) {
    const std::filesystem::path identity = identity_of(image.file.path);
    others.emplace(identity, std::move(image));
  }
  std::vector<imagery::Grid> grids;
  const auto touches_area = [&](const imagery::RasterInfo& info) {
    return !place_area_ || place_area_->on(info).touches(whole(info.size));
  };
  const auto add = [&](GroundImage image, const imagery::RasterInfo& info) {
    image.size = info.size;
    images_.push_back(std::move(image));
    is_in_place_area_.push_back(touches_area(info));
    grids.push_back(grid_of(info));
  };
  for (const LabelledScene& scene : labelled.scenes) {
    const imagery::RasterInfo& info = scene.image->info();
    const auto found = others.extract(identity_of(info.path));
    const imagery::FoundFile as_surveyed{.path = info.path, .assemble = [&info] { return info; }};
    add({.file = found ? found.mapped().file : as_surveyed, .labelled = &scene, .is_training_image = true}, info);
  }

  std::vector<GroundImage> rest;
  for (auto& [identity, image] : others) rest.push_back(std::move(image));
  const auto is_scored = [&](const GroundImage& image) {
    return !image.is_training_image && scored_.has_image(image.file.path);
  };
  if (const auto count = static_cast<int64_t>(std::erase_if(rest, is_scored)); count > 0)
    log::note(fmt::format("Leaving out {} [{}]", count_of(count, "validation or test image"), kUnlabelledData.images));
  shuffle(rest, {seed_, 0, 0, "images to label"});
  for (const GroundImage& image : rest) {
    is_sampled_ = std::ssize(images_) - std::ssize(labelled.scenes) == kMostImagesWithoutLabels;
    if (is_sampled_) break;
    throw_if_interrupted();
    const imagery::RasterInfo info = image.file.read_info();
    if (touches_area(info)) add(image, info);
  }
  if (place_area_ && std::ranges::count(is_in_place_area_, true) == 0)
    place_area_->fail_to_touch(labelled.scenes.at(0).image->info());
  scored_.place_among(collect(images_, [](const GroundImage& image) { return image.file.path; }), grids);
  common_ = std::make_unique<imagery::CommonGround>(std::move(grids));
}

// Features label whatever image they lie on, so ground that has them needs no more. A mask labels only its own image.
std::vector<AreaOnGrid> OpenGround::features_on(size_t image, const imagery::RasterInfo& info) const {
  if (info.georeference.crs.empty()) return {};
  std::vector<Piece> near = in_all_images({image, whole(info.size)});
  near.push_back({0, {}});  // one file for all scenes may reach beyond them
  std::set<const imagery::FeatureSet*> files;
  std::vector<AreaOnGrid> areas;
  for (const Piece& piece : near) {
    const LabelledScene* labelled = images_[piece.scene].labelled;
    if (labelled == nullptr || features_of(*labelled) == nullptr) continue;
    for (const imagery::BurntLabels::Source& source : features_of(*labelled)->sources()) {
      const std::shared_ptr<const imagery::FeatureSet> file(labelled->labels, &source.burner.features());
      if (!file->crs.empty() && !file->in_pixels && files.insert(file.get()).second)
        areas.emplace_back(imagery::Burner(file, info));
    }
  }
  return areas;
}

OpenGround::Opened& OpenGround::opened(size_t image) {
  if (const auto found = opened_.find(image); found != opened_.end()) return found->second;
  Opened fresh{open_for_model(images_[image].file.read_info(), inputs_, cache_)};
  const imagery::RasterInfo& info = fresh.scene.info();
  if (info.size != images_[image].size) {
    throw Error(fmt::format("the model reads '{}' as {}, but its labels are for {}", info.path.string(),
                            describe(info.size), describe(images_[image].size)),
                "give the config that the model was trained with, or review without the model");
  }
  if (place_area_) fresh.place_area = place_area_->on(info);
  if (label_area_ && images_[image].is_training_image) fresh.label_area = label_area_->on(info);
  fresh.taken = features_on(image, info);
  return opened_.emplace(image, std::move(fresh)).first->second;
}

bool OpenGround::go_beyond_label_area() {
  for (auto& [number, image] : opened_) image.label_area.reset();
  return std::exchange(label_area_, std::nullopt).has_value();
}

bool OpenGround::visit_blocks(int64_t side, const std::function<bool(const Piece&)>& visit) const {
  const int64_t block_side = side * std::clamp<int64_t>(kBlockPixels / side, 1, kMostSquaresAlongBlock);
  std::vector<int64_t> firsts{0};
  for (const GroundImage& image : images_)
    firsts.push_back(firsts.back() + ceil_div(image.size.rows, block_side) * ceil_div(image.size.columns, block_side));
  for (int64_t turn = 0; turn < firsts.back(); ++turn) {
    throw_if_interrupted();
    const auto number = static_cast<int64_t>(permuted(turn, firsts.back(), seed_));
    const auto image = static_cast<size_t>(std::ranges::upper_bound(firsts, number) - firsts.begin() - 1);
    const imagery::Size size = images_[image].size;
    const int64_t across = ceil_div(size.columns, block_side);
    const int64_t own = number - firsts[image];
    const Window block =
        intersection({own / across * block_side, own % across * block_side, block_side, block_side}, whole(size));
    // A sliver at the edge grows back to one square.
    const int64_t row = std::clamp<int64_t>(block.end_row() - side, 0, block.row);
    const int64_t column = std::clamp<int64_t>(block.end_column() - side, 0, block.column);
    if (!visit({image, {row, column, block.end_row() - row, block.end_column() - column}})) return false;
  }
  return true;
}

std::vector<Window> OpenGround::labelled_squares(const Piece& block, int64_t side) const {
  const LabelledScene* labelled = images_[block.scene].labelled;
  if (labelled == nullptr || !labelled->coverage.any(block.window)) return {};
  std::vector<Window> squares = squares_in(block.window, side);
  std::erase_if(squares, [&](const Window& square) { return !labelled->coverage.any(square); });
  return squares;
}

std::vector<Window> OpenGround::free_squares(const Piece& block, int64_t side) {
  if (!is_in_place_area_[block.scene]) return {};
  std::vector<Window> squares = squares_in(block.window, side);
  if (const LabelledScene* labelled = images_[block.scene].labelled)
    std::erase_if(squares, [&](const Window& square) { return labelled->coverage.any(square); });
  if (squares.empty()) return {};
  const Opened& image = opened(block.scene);
  if (image.place_area) drop_squares(squares, block.window, *image.place_area, false);
  if (image.label_area) drop_squares(squares, block.window, *image.label_area, false);
  if (squares.empty() || image.scene.surely_invalid(block.window)) return {};
  for (const AreaOnGrid& area : image.taken) drop_squares(squares, block.window, area, true);
  scored_.drop_scored(block, squares);
  return squares;
}

std::vector<Piece> OpenGround::in_all_images(const Piece& square) const {
  std::vector<Piece> pieces{square};
  for (const auto& [image, window] : common_->elsewhere(square.scene, square.window)) pieces.push_back({image, window});
  return pieces;
}

}  // namespace delta::ml
