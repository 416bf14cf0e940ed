// Labels that are brought onto their image's grid as they are read: burnt from features, or taken from other grids.
#pragma once

#include <memory>
#include <vector>

#include "imagery/labels/labels.h"
#include "imagery/vectors/burner.h"

namespace delta::imagery {

// Works out a block when it is first read, and keeps it in the cache as runs of one code.
class PlacedLabels : public Labels {
 public:
  void read_codes(const Window& window, std::vector<LabelCode>& codes) const final;
  void read_classes(const Window& window, std::vector<int32_t>& classes) const final;

 protected:
  PlacedLabels(Size size, std::shared_ptr<RasterCache> cache);

  Size size() const { return size_; }
  // `codes` holds the block, and is all kNoCode at first.
  virtual void fill(const Window& block, std::vector<LabelCode>& codes) const = 0;

 private:
  std::shared_ptr<const std::vector<std::byte>> fetch(const Window& block) const;
  template <class Value, class Translate>
  void read(const Window& window, std::vector<Value>& values, Translate translate) const;

  Size size_;
  std::shared_ptr<RasterCache> cache_;
  uint64_t id_;
};

class BurntLabels : public PlacedLabels {
 public:
  struct Source {
    Burner burner;
    std::shared_ptr<const std::vector<LabelCode>> codes;  // of the file's values
    int64_t first_feature;                                // tells its features from those of the set's other files
  };
  static constexpr int64_t kNoFeature = -1;

  // Later sources lie on top. There may be none, and `path` is what messages then name.
  BurntLabels(std::filesystem::path path, std::vector<Source> sources, LabelCode background, Size size,
              std::shared_ptr<RasterCache> cache);

  const std::filesystem::path& path() const override { return path_; }
  const std::filesystem::path& path_holding(LabelCode code) const override;
  bool surely_unlabelled(const Window& window) const override;
  bool has_background() const { return background_ != kNoCode; }
  int32_t background_class() const { return class_of(background_); }
  const std::vector<Source>& sources() const { return sources_; }

  // The number of the feature that gives each pixel its label, which is the same in every scene of a set.
  void read_features(const Window& window, std::vector<int64_t>& features) const;

 private:
  void fill(const Window& block, std::vector<LabelCode>& codes) const override;

  std::filesystem::path path_;
  std::vector<Source> sources_;
  LabelCode background_;
};

}  // namespace delta::imagery
