#include "workflows/review/suspects.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/collect.h"
#include "base/progress.h"
#include "base/url_secrets.h"
#include "ml/opinions/undrawn.h"
#include "ml/options/review_options.h"
#include "workflows/review/suspect_features.h"
#include "workflows/review/suspect_patches.h"

namespace delta::ml {
namespace {

using imagery::FieldType;
using imagery::FieldValue;

int64_t count_judged(const Opinions& opinions, std::vector<int64_t>& by_class) {
  const imagery::Window& piece = opinions.piece.window;
  int64_t pixels = 0;
  for (int64_t row = piece.row; row < piece.end_row(); ++row) {
    for (const int32_t label :
         std::span(opinions.truth).subspan(opinions.window.index_of(row, piece.column), piece.columns)) {
      if (label == imagery::kNoClass) continue;
      ++by_class[label];
      ++pixels;
    }
  }
  return pixels;
}

// A layer has one kind of geometry. So among points an undrawn object is its centre, and among lines its outline.
void match_geometry(std::vector<Suspect>& list, const Dataset& data) {
  using Kind = imagery::Shape::Kind;
  bool has_lines = false;
  for (const LabelledScene& scene : data.scenes) {
    if (features_of(scene) == nullptr) return;
    for (const imagery::BurntLabels::Source& source : features_of(scene)->sources()) {
      const imagery::FeatureSet& file = source.burner.features();
      if (file.polygons > 0) return;
      has_lines = has_lines || file.lines_and_points > file.points;
    }
  }
  for (Suspect& suspect : list) {
    if (suspect.kind != Suspect::Kind::undrawn) continue;
    imagery::Shape& shape = suspect.geometry.parts.front();
    shape.kind = has_lines ? Kind::line : Kind::point;
    shape.paths = {has_lines ? shape.paths.front() : imagery::Path{imagery::box_around(shape.paths.front()).centre()}};
  }
}

imagery::FeatureLayer describe_suspect_layer(const Suspects& suspects, const Dataset& data) {
  std::vector<std::string> crss = collect(suspects.list, [](const Suspect& each) { return each.geometry.crs; });
  if (crss.empty()) crss = {data.scenes.front().image->info().georeference.crs};
  const bool has_classes = data.task->has_classes;
  const FieldType label_type = has_classes ? FieldType::text : FieldType::real;
  return {.name = kSuspectLayer,
          .crs = imagery::common_crs(crss),
          .fields = {{"rank", FieldType::integer},
                     {"score", FieldType::real},
                     {"kind"},
                     {has_classes ? "class" : "value", label_type},
                     {"suggested", label_type},
                     {"reason"},
                     {"feature_id", FieldType::integer64},
                     {"file"},
                     {"image"},
                     {"pixels", FieldType::integer64}},
          .style = {.field = "kind",
                    .categories = {{to_string(Suspect::Kind::feature), "disputed feature", 0xd55e00},
                                   {to_string(Suspect::Kind::patch), "disputed patch", 0xcc79a7},
                                   {to_string(Suspect::Kind::undrawn), "not drawn", 0xf0e442}},
                    .is_filled = false}};
}

}  // namespace

const char* to_string(Suspect::Kind kind) {
  return kind == Suspect::Kind::feature ? "feature" : kind == Suspect::Kind::patch ? "patch" : "undrawn";
}

Suspects find_suspects(Jury& jury, const std::filesystem::path& output) {
  const Dataset& data = jury.data();
  FeatureJudge features(data);
  PatchJudge patches(jury, output);
  Suspects suspects;
  std::vector<int64_t> judged(data.class_pixels.size());
  const std::vector<Piece> pieces = jury.pieces();
  {
    Progress progress("judging the labels", static_cast<double>(pieces.size()), "squares");
    for (const Piece& piece : pieces) {
      const Opinions opinions = jury.opinions_of(piece, patches.margin());
      suspects.judged_pixels += count_judged(opinions, judged);
      features.add(opinions);
      patches.add(opinions);
      progress.advance(1);
    }
  }
  features.conclude(suspects);
  patches.conclude(suspects);
  for (size_t index = 0; index < data.classes.size(); ++index) {
    if (data.class_pixels[index] > 0 && (judged[index] == 0 || features.is_alone(index)))
      suspects.unjudged_classes.push_back(data.classes[index].name);
  }
  std::ranges::stable_sort(suspects.list, std::greater(), &Suspect::score);
  match_geometry(suspects.list, data);
  return suspects;
}

void write_suspect_labels(imagery::FeatureWriter& file, const Suspects& suspects, const Dataset& data) {
  const size_t layer = file.add_layer(describe_suspect_layer(suspects, data));
  const auto label_of = [&](double label) {
    return data.task->has_classes ? FieldValue(data.classes[static_cast<size_t>(label)].name) : FieldValue(label);
  };
  int64_t rank = 0;
  for (const Suspect& each : suspects.list) {
    ++rank;
    file.add(layer, each.geometry,
             {rank, each.score, std::string(to_string(each.kind)), label_of(each.labelled), label_of(each.suggested),
              each.reason, each.id ? FieldValue(*each.id) : FieldValue(), without_url_secrets(each.file.string()),
              without_url_secrets(each.image.string()), each.pixels});
  }
}

}  // namespace delta::ml
