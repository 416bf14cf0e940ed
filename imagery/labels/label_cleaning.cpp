#include "imagery/labels/label_cleaning.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/faults.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/labels/jpeg_traces.h"
#include "imagery/labels/label_noise.h"
#include "imagery/rasters/gdal_reading.h"

namespace delta::imagery {
namespace {

using Rasters = std::vector<std::shared_ptr<LabelRaster>>;

constexpr Size kWindow{256, 1024};
// The sample ends at this many edges, or at this many pixels if the labels are sparse.
constexpr int64_t kEnoughEdges = 5'000;
constexpr int64_t kMostSampledPixels = 4 << 20;

bool says_it_is_lossy(const RasterInfo& info) { return is_lossy(open_raster(info.source()).get()); }

// Those named as JPEGs first, since one may hide among many PNGs.
Rasters in_sampling_order(Rasters rasters) {
  std::stable_partition(rasters.begin(), rasters.end(), [](const auto& raster) {
    const std::string extension = lower_case(raster->path().extension().string());
    return extension == ".jpg" || extension == ".jpeg";
  });
  return rasters;
}

// Until `take` returns false. A file's fault is reported when it is surveyed.
template <class Take>
void read_windows(const LabelRaster& raster, Take take) {
  std::vector<LabelCode> codes;
  survives([](const Error&) {},
           [&] {
             for (const Window& window : cut_into_windows(whole(raster.size()), kWindow)) {
               throw_if_interrupted();
               raster.read_codes(window, codes);
               if (!take(codes, window.columns)) return;
             }
           });
}

}  // namespace

void clean_if_noisy(const Rasters& rasters, LabelEncoding encoding, std::vector<LabelCode> trusted) {
  if (const std::optional<LabelCode> nodata = rasters.at(0)->nodata()) trusted.push_back(*nodata);
  CodeTally sample(encoding, trusted);
  JpegTraces traces(encoding, trusted);
  int64_t pixels = 0;
  const auto wants_more = [&] {
    return pixels < kMostSampledPixels && !traces.are_found() &&
           (sample.edges() < kEnoughEdges || traces.are_suspected());
  };
  const Rasters ordered = in_sampling_order(rasters);
  const LabelRaster* example = ordered[0].get();
  bool is_lossy = says_it_is_lossy(example->info());
  if (!is_lossy) {
    for (auto raster = ordered.begin(); raster != ordered.end() && wants_more(); ++raster) {
      if (sample.edges() == 0) example = raster->get();
      read_windows(**raster, [&](const std::vector<LabelCode>& codes, int64_t columns) {
        sample.add(codes, columns);
        traces.add(codes, columns);
        pixels += std::ssize(codes);
        return wants_more();
      });
    }
    is_lossy = traces.are_found();
    if (!is_lossy && !sample.is_noisy(false)) return;
  }

  CodeTally all(encoding, std::move(trusted));
  for (const auto& raster : rasters) {
    read_windows(*raster, [&](const std::vector<LabelCode>& codes, int64_t columns) {
      all.add(codes, columns);
      return true;
    });
  }
  if (!all.is_noisy(is_lossy)) return;
  auto recovered = all.recover();
  if (!recovered) throw noisy_labels(example->path());
  auto& [levels, unlabelled] = *recovered;
  std::ranges::sort(levels.codes);
  std::vector<std::string> names;
  for (const LabelCode code : levels.codes)
    names.push_back(levels.are_colours ? format_color(static_cast<Color>(code)) : std::to_string(code));
  log::note(
      fmt::format("The labels are noisy from lossy compression or resizing, so each pixel takes the nearest of "
                  "{}; {:.2g}% are near none, and unlabelled [dataset.classes]",
                  join(names), 100 * unlabelled));
  for (const auto& raster : rasters) raster->set_levels(levels);
}

}  // namespace delta::imagery
