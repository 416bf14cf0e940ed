#include "ml/data/dataset_report.h"

#include <fmt/core.h>

#include <numeric>

#include "base/interrupt.h"
#include "base/wording.h"
#include "imagery/band_statistics.h"
#include "imagery/labels.h"

namespace delta::ml {
namespace {

double percent(int64_t part, int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

std::string class_table(const std::vector<int64_t>& pixels, const imagery::ClassTable& classes) {
  if (classes.empty()) return "";
  const int64_t total = std::accumulate(pixels.begin(), pixels.end(), int64_t{0});
  TableRows rows{{"  class", "value", "pixels", "share"}};
  for (size_t index = 0; index < classes.size(); ++index) {
    rows.push_back({"  " + classes[index].name, std::to_string(classes[index].value), format_count(pixels[index]),
                    fmt::format("{:.2f}%", percent(pixels[index], total))});
  }
  return lay_out_table(rows);
}

std::string band_table(const imagery::BandStatistics& statistics, const InputDescription& inputs) {
  if (statistics.count() == 0) return "";
  TableRows rows{{"  band", "minimum", "maximum", "mean", "deviation"}};
  for (int index = 0; index < statistics.band_count(); ++index) {
    rows.push_back({fmt::format("  {} {}", inputs.bands[index].number, inputs.bands[index].name)});
    for (const double figure :
         {statistics.minimum(index), statistics.maximum(index), statistics.mean(index), statistics.deviation(index)}) {
      rows.back().push_back(fmt::format("{:g}", figure));
    }
  }
  return lay_out_table(rows);
}

}  // namespace

std::string describe_scene(const LabelledScene& scene, const Dataset& dataset) {
  imagery::BandStatistics statistics(scene.image->band_count());
  std::vector<int64_t> class_pixels(dataset.class_pixels.size());
  imagery::Pixels pixels;
  std::vector<int32_t> classes;
  for (const imagery::Window& window : cut_into_windows(whole(scene.size), {256, 1024})) {
    throw_if_interrupted();
    if (scene.image->surely_invalid(window)) continue;
    scene.image->read(window, pixels);
    statistics.add(pixels);
    scene.read_truth(window, classes);
    for (const int32_t index : classes) {
      if (index != imagery::kNoClass) ++class_pixels[index];
    }
  }
  std::string heading = fmt::format("{}: {}, {:.2f}% valid", scene.image->path().string(), describe(scene.size),
                                    percent(statistics.count(), scene.size.area()));
  if (scene.labels) {
    heading += fmt::format(", {:.2f}% labelled by {}", percent(scene.coverage.count(), scene.size.area()),
                           scene.labels->path().string());
  }
  return printable(heading) + "\n" + class_table(class_pixels, dataset.classes) +
         band_table(statistics, dataset.inputs);
}

std::string describe_dataset(const Dataset& dataset) {
  return fmt::format("{} with {}\n{}", count_of(std::ssize(dataset.scenes), "image"),
                     count_of(dataset.labelled_pixels(), dataset.classes.empty() ? "valid pixel" : "labelled pixel"),
                     class_table(dataset.class_pixels, dataset.classes));
}

}  // namespace delta::ml
