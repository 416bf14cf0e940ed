#include "subcommands/mapping_report.h"

#include "base/url_secrets.h"
#include "cluster/ranks/cluster.h"
#include "config/json.h"
#include "ml/metrics/score_report.h"

namespace delta::cli {
namespace {

using config::Value;

Value class_fields(const imagery::ClassAreas& areas, const imagery::ClassTable& classes) {
  std::vector<Value> rows;
  for (size_t index = 0; index < classes.size(); ++index) {
    rows.push_back(Value::map({{"value", classes[index].value},
                               {"name", classes[index].name},
                               {"pixels", areas.pixels[index]},
                               {"area_m2", areas.square_metres.empty() ? Value() : Value(areas.square_metres[index])},
                               {"share", areas.total_pixels() > 0 ? Value(areas.share_of(index)) : Value()}}));
  }
  return Value::list(std::move(rows));
}

Value image_fields(const ml::ImageOutcome& image, const MappingReport& report) {
  std::vector<std::string> files;
  if (image.status == ml::ImageStatus::mapped || image.status == ml::ImageStatus::up_to_date) {
    for (const auto& [path, content] : report.outcome.jobs[image.job].outputs()) files.push_back(path.string());
  }
  return Value::map({{"image", without_url_secrets(report.outcome.name_of(image))},
                     {"status", to_string(image.status)},
                     {"error", image.error.empty() ? Value() : Value(without_url_secrets(image.error))},
                     {"files", config::list_of(files)},
                     {"classes", image.areas ? class_fields(*image.areas, report.classes) : Value()}});
}

Value fields_of(const MappingReport& report) {
  Value fields =
      Value::map({{"images", Value::list()}, {"files", config::list_of(report.batch_files)}, {"scores", Value()}});
  for (const ml::ImageOutcome& image : report.outcome.images)
    fields["images"].items().push_back(image_fields(image, report));
  if (report.scores != nullptr) fields["scores"] = ml::fields_of(report.scores->overall(), report.classes);
  return fields;
}

}  // namespace

void print_report(const Invocation& invocation, const MappingReport& report) {
  if (ml::is_follower()) return;
  if (invocation.has("--json")) {
    print_json(fields_of(report));
  } else if (report.scores != nullptr) {
    print("\n" + report.scores->results());
  } else if (const std::vector<ml::ImageAreas> areas = report.outcome.areas(); !areas.empty()) {
    print("\n" + ml::area_table(report.classes, areas));
  }
  report.outcome.conclude();
}

}  // namespace delta::cli
