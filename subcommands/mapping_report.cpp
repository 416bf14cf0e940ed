#include "subcommands/mapping_report.h"

#include "base/url_secrets.h"
#include "ml/cluster/cluster.h"

namespace delta::cli {
namespace {

using config::Value;

Value area_fields(const ml::ImageAreas& image, const imagery::ClassTable& classes) {
  const imagery::ClassAreas& areas = image.areas;
  std::vector<Value> rows;
  for (size_t index = 0; index < classes.size(); ++index) {
    rows.push_back(Value::map({{"value", classes[index].value},
                               {"name", classes[index].name},
                               {"pixels", areas.pixels[index]},
                               {"area_m2", areas.square_metres.empty() ? Value() : Value(areas.square_metres[index])},
                               {"share", areas.share_of(index)}}));
  }
  return Value::map({{"image", without_url_secrets(image.image)}, {"classes", Value::list(std::move(rows))}});
}

}  // namespace

void MappingReport::add_file(const std::filesystem::path& path) {
  if (!as_json_) return print(path.string() + "\n");
  files_.push_back(path.string());
}

void MappingReport::finish(const ml::BatchOutcome& outcome, const imagery::ClassTable& classes,
                           const std::string& tables) const {
  if (ml::is_follower()) return;
  if (as_json_) {
    Value fields = Value::map({{"files", config::list_of(files_)},
                               {"mapped", outcome.written},
                               {"up_to_date", outcome.up_to_date},
                               {"outside_aoi", outcome.outside_aoi},
                               {"failed", Value::list()},
                               {"areas", Value::list()}});
    for (const std::string& image : outcome.failed) fields["failed"].items().emplace_back(without_url_secrets(image));
    for (const ml::ImageAreas& image : outcome.areas) fields["areas"].items().push_back(area_fields(image, classes));
    print_json(fields);
  } else if (!tables.empty()) {
    print("\n" + tables);
  }
  outcome.conclude();
}

}  // namespace delta::cli
