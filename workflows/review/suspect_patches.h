// Finds the patches of a mask that the models dispute, and the patches of background that look like drawn objects.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "imagery/polygons/patch_outlines.h"
#include "ml/opinions/undrawn.h"
#include "workflows/review/suspects.h"

namespace delta::ml {

// Gathers a whole scene's pixels before it outlines them, so that no patch is cut at the edge of a piece.
class PatchJudge {
 public:
  // Asks the jury about a sample, to learn what is usual. A scratch file may be made beside `output`.
  PatchJudge(Jury& jury, std::filesystem::path output);

  // That the opinions must have.
  int64_t margin() const;
  // Scene by scene.
  void add(const Opinions& opinions);
  void conclude(Suspects& suspects);

 private:
  // The class in the labels and the one suggested; for a quantity, 0 and whether the label is too low.
  using Dispute = std::pair<int32_t, int32_t>;
  struct Marks {
    std::vector<int32_t> disputes;  // indices into disputes_, or kNoClass
    std::vector<float> strengths;   // from 0 to 1
  };

  int32_t index_of(Dispute dispute);
  void mark_disputed(const Opinions& opinions, Marks& marks);
  void mark_undrawn(const Opinions& opinions, Marks& marks);
  std::optional<Suspect> judge(const imagery::Patch& patch) const;
  void end_scene();
  void keep_most_urgent();

  const Dataset& data_;
  std::filesystem::path output_;
  bool are_masks_;
  int32_t background_;
  std::vector<DrawnLook> looks_;  // by class, if there is a background
  double usual_error_ = 0;        // of a quantity
  std::vector<Dispute> disputes_;
  std::map<Dispute, int32_t> indices_;
  size_t scene_ = 0;
  std::optional<imagery::ClassGrid> grid_;  // of that scene
  std::vector<Suspect> found_;
  int64_t dropped_ = 0;
};

}  // namespace delta::ml
