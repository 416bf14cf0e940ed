#include "workflows/mapping/provenance.h"

#include <fmt/format.h>

#include <utility>

#include "base/files/places.h"
#include "base/system/file.h"
#include "base/version.h"
#include "cluster/shards/scene_share.h"
#include "formats/model_file.h"
#include "imagery/gdal/files_behind.h"
#include "imagery/gdal/locations.h"
#include "imagery/scenes/composite.h"
#include "imagery/search/stamp.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

std::string text_of(const std::optional<imagery::Measure>& measure) {
  return measure ? fmt::format("{} {}", measure->amount, measure->in_pixels) : "none";
}

void add_description(const imagery::Scene& scene, Fingerprint& fingerprint) {
  const imagery::Georeference& where = scene.info().georeference;
  fingerprint.add(describe(scene.size())).add(scene.bands()).add(where.crs);
  if (where.transform) fingerprint.add(*where.transform);
  for (const imagery::ControlPoint& point : where.control_points) {
    fingerprint.add(std::array{point.column, point.row, point.x, point.y, point.z});
  }
  for (const std::string& item : where.rpc) fingerprint.add(item);
  for (const imagery::BandInfo& band : scene.info().bands) {
    fingerprint.add(fmt::format("{} {} {} {}", band.name, band.scale, band.offset,
                                band.nodata ? fmt::to_string(*band.nodata) : "none"));
  }
}

void add_model(const Model& model, const MapSettings& settings, Fingerprint& fingerprint) {
  // Encoding the weights would take longer than classifying a small image.
  const Model described{model.network, model.inputs,    model.classes, model.tile_size, {},
                        model.output,  model.is_foreign};
  for (const auto& [name, weight] : model.weights) fingerprint.add(name).add(weight.shape).add(weight.values);
  fingerprint.add(encode_model(described, kModelFileName));
  fingerprint.add(std::array{model.shape().footprint.is_local ? 0 : settings.averaging.overlap.value_or(0)});
}

bool has_size(const fs::path& raster, imagery::Size size) {
  try {
    return imagery::read_raster_info(raster).size == size;
  } catch (const Error&) {
    return false;
  }
}

fs::path log_named_after(const MapJob& job) { return log_beside(job.map(), ".batch"); }

std::string entry_for(const fs::path& output, const std::string& stamp) {
  return Fingerprint().add(identity_of(output).native()).add(stamp).text();
}

}  // namespace

Fingerprint fingerprint_of_batch(const Model& model, const MapSettings& settings) {
  Fingerprint fingerprint;
  add_model(model, settings, fingerprint);
  for (const auto& partner : settings.averaging.partners) add_model(*partner, settings, fingerprint);
  if (settings.averaging.over_views) fingerprint.add(std::string("tta"));
  for (const auto& [index, probability] : settings.thresholds)
    fingerprint.add(fmt::format("threshold {} {}", index, probability));
  fingerprint.add(text_of(settings.min_area)).add(settings.reading_options);
  if (settings.aoi.empty()) return fingerprint;
  fingerprint.add(imagery::version_of_file(settings.aoi));
  // A Shapefile's CRS, and the edits to a GeoPackage that a GIS still has open, are in files of their own.
  for (const fs::path& part : {fs::path(settings.aoi).replace_extension(".prj"), fs::path(settings.aoi) += "-wal"}) {
    std::error_code absent;
    if (fs::file_size(part, absent) > 0 && !absent) fingerprint.add(imagery::version_of_file(part));
  }
  return fingerprint;
}

Stamps::Stamps(Fingerprint batch, const imagery::Scene& scene, const MapSettings& settings)
    : shared_(batch), size_(scene.size()), simplify_(settings.simplify) {
  add_description(scene, shared_);
  // files_behind() leaves out a URL's query, without which the server may not answer.
  if (imagery::is_url(scene.info().source())) shared_.add(imagery::version_of_file(scene.info().source()));
  for (const fs::path& file : imagery::files_behind(scene.info())) {
    // What else these can hold is in the description.
    if (imagery::is_made_by_viewers(file)) continue;
    shared_.add(imagery::version_of_file(file));
    work_.add(std::array{file_version(file).value_or(FileVersion()).changed});
  }
  work_.add(shared_.text()).add(program_version()).add(std::array{settings.tile_size.value_or(0)});
}

std::string Stamps::of(const OutputFile& file) const {
  Fingerprint stamp = shared_;
  if (file.is_raster()) stamp.add(std::array{file.encoding ? file.encoding->id : static_cast<int>(file.content)});
  if (file.content == Content::polygons) stamp.add(text_of(simplify_));
  return stamp.text();
}

MapJob Stamps::rest_of(MapJob job) const {
  // A clip of a raster inherits its stamp.
  std::erase_if(job.files, [&](const OutputFile& file) {
    return imagery::read_stamp(file.path) == of(file) && (!file.is_raster() || has_size(file.path, size_));
  });
  return job;
}

void BatchLog::look_beside(const MapJob& job) {
  const fs::path path = log_named_after(job);
  if (!is_file(path) || stays_held(path)) return;
  RecordReader reader(path, batch_.text());
  while (std::optional<std::string> entry = reader.next()) inherited_.insert(*entry);
}

bool BatchLog::wrote(const fs::path& output) const {
  return continues_dead_run() && inherited_.contains(entry_for(output, imagery::read_stamp(output).value_or("")));
}

bool BatchLog::has_reached(const MapJob& job, const Stamps& stamps) const {
  return continues_dead_run() && inherited_.contains(entry_for(job.map(), stamps.of_work()));
}

void BatchLog::commit(const MapJob& job, const Stamps& stamps, const std::function<void()>& commit) {
  const bool is_first = !own_;
  if (is_first) own_ = RecordLog::open(log_named_after(job), batch_.text());
  // Without the list the outputs are as good, and --skip-existing can go on from them.
  if (!own_) return commit();
  while (is_first && own_->next()) {
  }
  for (const OutputFile& file : job.files) own_->append(entry_for(file.path, stamps.of(file)));
  own_->append(entry_for(job.map(), stamps.of_work()));
  try {
    commit();
  } catch (const Error&) {
    if (is_first && !continues_dead_run()) std::exchange(own_, nullptr)->file().remove();
    throw;
  }
}

void BatchLog::clear_up(const std::vector<MapJob>& jobs, std::span<const ImageOutcome> images) {
  std::vector<fs::path> maps;
  for (const ImageOutcome& image : images) {
    if (!image.files.empty()) maps.push_back(image.files.front());
  }
  remove_unfinished_work(maps);
  // These go last, since the same command refuses the outputs from then on.
  release();
  for (const ImageOutcome& image : images) remove_idle_log(log_named_after(jobs[image.job]));
}

}  // namespace delta::ml
