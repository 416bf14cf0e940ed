// The labels hold a number for each pixel, such as canopy height. The network learns its standardised values.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/wording.h"
#include "ml/losses/targets.h"
#include "ml/metrics/score_report.h"
#include "ml/networks/network.h"
#include "ml/tasks/task.h"

namespace delta::ml {

const config::Option<std::string> option::kQuantity(
    config::text(), {.key = "dataset.quantity",
                     .help = "The labels hold a number for each pixel, and no classes. This names it, as in `height`.",
                     .flag = "--quantity"});

namespace {

using config::Value;

template <class T>
T field(const Value& map, std::string_view key, const config::Type<T>& type) {
  try {
    if (const Value* found = map.find(key)) return type.read(*found);
  } catch (const config::Mismatch&) {
  }
  throw Error(fmt::format("its description lacks '{}' as {}", key, type.description.words));
}

// Sums the labels' values, and finds fill that was not declared as nodata.
class ValueCensus final : public Census {
 public:
  ValueCensus(std::string name, bool looks_for_fill) : name_(std::move(name)), looks_for_fill_(looks_for_fill) {}

  void add(const imagery::Labels& labels, std::span<imagery::LabelCode> codes, std::span<uint8_t> counted,
           int64_t) override {
    for (size_t pixel = 0; pixel < codes.size(); ++pixel) {
      if (counted[pixel] == 0 || codes[pixel] == imagery::kNoCode) {
        counted[pixel] = 0;
        codes[pixel] = imagery::kNoCode;
        continue;
      }
      const float value = imagery::value_of_code(codes[pixel]);
      tally_.add(value);
      if (looks_for_fill_ && std::ranges::binary_search(kUsualFills, value)) {
        fills_.try_emplace(value, labels.path());
      } else {
        low_ = std::min<double>(low_, value);
        high_ = std::max<double>(high_, value);
      }
    }
  }

  LabelFindings finish() override {
    for (const auto& [fill, path] : fills_) {
      if (low_ > high_ || (fill >= 2 * low_ - high_ && fill <= 2 * high_ - low_)) continue;
      throw Error(fmt::format("the labels '{}' hold {:g}, which looks like fill but is not declared as nodata: the "
                              "other values run from {:g} to {:g}",
                              path.string(), fill, low_, high_),
                  fmt::format("list it in labels.ignore, as in --set dataset.labels.ignore={:g}; if it is real, set "
                              "labels.nodata_value: none",
                              fill));
    }
    return {.task = quantity_task(tally_.units(name_)), .class_pixels = {tally_.count()}};
  }

  void check_learnable(const LabelFindings& found) const override {
    const Units& units = *found.task->units();
    if (units.minimum < units.maximum) return;
    throw Error(fmt::format("the labels are {:g} in every labelled pixel, so there is nothing to learn", units.mean),
                "check the labels' nodata value (labels.nodata_value), or their field (labels.field)");
  }

 private:
  static constexpr std::array<float, 10> kUsualFills = {-999'999, -99'999, -32'768, -32'767, -9999,
                                                        -999,     255,     9999,    32'767,  65'535};

  std::string name_;
  bool looks_for_fill_;
  UnitsTally tally_;
  std::map<float, std::filesystem::path> fills_;  // each with the first file that holds it
  // Of the other values.
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

class Quantity final : public Task {
 public:
  explicit Quantity(Units units)
      : Task({.name = "quantity",
              .noun = "a quantity",
              .option = &option::kQuantity,
              .scores = {{"rmse", "RMSE"}, {"mae", "MAE"}, {"bias", "bias"}, {"r2", "R2", true}},
              .misfit = "its network has several outputs for one quantity"}),
        units_(std::move(units)) {}

  TaskPtr chosen(const config::Config& config, const EarlierModel* earlier) const override {
    const std::optional<std::string> asked = config.find(option::kQuantity);
    const TaskPtr task = asked ? quantity_task({*asked}) : nullptr;
    if (earlier == nullptr || earlier->is_foreign) return task;
    const Task& before = *earlier->task;
    const bool was_quantity = before.name == name;
    const bool is_unsaid = !asked && !config.find(option::kClasses) && !config.get(option::kAutoencoder);
    if (was_quantity && is_unsaid) {
      if (earlier->keeps_head) return earlier->task;
      throw Error(
          fmt::format("'{}' gives {}, and nothing says what the new labels hold", earlier->path, before.subject()),
          fmt::format("add --quantity '{}' or another name, or list the classes in dataset.classes",
                      printable(before.units()->name)));
    }
    if (!earlier->keeps_head || asked.value_or("") == (was_quantity ? before.units()->name : "")) return task;
    throw Error(fmt::format("'{}' gives {}, and this run is for something else", earlier->path,
                            was_quantity ? before.subject() : "no quantity"),
                "start from it with --init, which gives it a new last layer");
  }

  Value option_value() const override { return units_.name; }
  Value stored() const override { return fields_of(units_); }

  TaskPtr restored(const Value& output) const override {
    const Value map = field(output, name, config::any("a map or list"));
    return quantity_task({field(map, "name", config::text()), field(map, "mean", config::number()),
                          field(map, "deviation", config::number(config::kPositive)),
                          field(map, "minimum", config::number()), field(map, "maximum", config::number())});
  }

  // A model of the same quantity keeps the standardisation that its weights have learnt.
  TaskPtr continuing(const Task& earlier) const override {
    if (earlier.subject() != subject()) return shared_from_this();
    Units kept = *earlier.units();
    kept.minimum = std::min(kept.minimum, units_.minimum);
    kept.maximum = std::max(kept.maximum, units_.maximum);
    return quantity_task(std::move(kept));
  }

  std::unique_ptr<Census> census(const LabelReading& reading) const override {
    const bool has_nodata = reading.settings.nodata_value.source != imagery::NodataValue::Source::none;
    return std::make_unique<ValueCensus>(units_.name, has_nodata);
  }

  void read_targets(const imagery::Labels& labels, const imagery::Window& window,
                    std::vector<float>& targets) const override {
    std::vector<imagery::LabelCode> codes;
    labels.read_codes(window, codes);
    targets.resize(codes.size());
    std::ranges::transform(codes, targets.begin(), imagery::value_of_code);
  }

  const Units* units() const override { return &units_; }
  int64_t outputs(int64_t, int64_t) const override { return 1; }
  Network with_head(Network network, bool) const override { return without_last_softmax(std::move(network)); }

  TargetRows accept(const Candidate& candidate) const override {
    const NetworkShape& shape = candidate.shape;
    const Layer& last = candidate.network.layers.back();
    if (shape.output_channels != 1) {
      throw last.location.error(fmt::format("a quantity is one value for each pixel, but the network gives {}",
                                            count_of(shape.output_channels, "value")),
                                "give its last convolution 'filters: 1'");
    }
    if (shape.ends_in_softmax || shape.ends_in_sigmoid || activation_of(last) != "linear") {
      throw last.location.error("the network ends in an activation, so it cannot give every value of the quantity",
                                "remove it: the network is trained towards standardised values, which may be negative");
    }
    if (!compares_by_difference(candidate.loss)) {
      throw candidate.loss.location.error(fmt::format("the loss {} does not suit a quantity", describe(candidate.loss)),
                                          "set train.loss to mse, huber, mae or log_cosh");
    }
    return {};
  }

  void check_metric(const Loss& loss, const config::Component& metric) const override {
    if (compares_by_difference(loss)) return;
    throw metric.location.error(fmt::format("the metric {} does not suit a quantity", metric.name),
                                "use rmse, mse, mae, huber or log_cosh (train.metrics)");
  }

  Figures figures(const Evaluation& errors) const override { return error_figures(total_of(errors.evidence.groups)); }

  Value score_fields(const Evaluation& errors, const imagery::ClassTable&) const override {
    Value fields = error_fields(errors.evidence);
    fields.members().insert(fields.members().begin(),
                            {{"quantity", units_.name}, {"pixels", errors.confusion.at(0, 0)}});
    return fields;
  }

  std::string score_text(const Evaluation& errors, const imagery::ClassTable&) const override {
    const Figures all = figures(errors);
    TableRows table = {{"quantity", "pixels"}, {printable(units_.name), format_count(errors.confusion.at(0, 0))}};
    for (const ScoreName& score : scores) {
      table[0].push_back(score.title);
      table[1].push_back(all.contains(score.name) ? fmt::format("{:.4g}", all.at(score.name)) : "-");
    }
    return lay_out_table(table) + error_interval_line(errors.evidence);
  }

  std::string subject() const override { return fmt::format("the quantity '{}'", printable(units_.name)); }
  std::string description() const override { return "the quantity " + describe(units_); }

  void require_classes(std::string_view flag) const override {
    throw Error(fmt::format("{} needs classes, and this model gives {}", flag, subject()),
                "leave it out; the map holds the quantity's values");
  }

 private:
  Units units_;
};

}  // namespace

TaskPtr quantity_task(Units units) { return std::make_shared<Quantity>(std::move(units)); }

}  // namespace delta::ml
