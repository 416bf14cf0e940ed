#include <fmt/core.h>

#include "delta/conformance/cases.h"

namespace delta::conformance {
namespace {

struct ConvRow {
  Shape image;
  Extent size;
  int64_t filters;
  ConvOptions options;
};

// Small images get Winograd's smaller tile, and large ones the larger.
void add_up_sampled(std::vector<Case>& table) {
  for (const int64_t side : {5, 23}) {
    table.push_back({fmt::format("conv_of_doubled_{}", side), [=](Experiment& e) {
                       const Value coarse = e.image(2, side, side + 2, 21);
                       const Value fine = e.image(2, 2 * side, 2 * side + 4, 5);
                       const Value doubled = up_sample(e.graph, coarse, {2, 2});
                       e.output(convolved(e, concatenate(e.graph, {fine, doubled, fine}), {3, 3}, 18));
                       e.output(convolved(e, up_sample(e.graph, normalized(e, coarse, false), {4, 2}), {3, 3}, 3));
                     }});
  }
  table.push_back({"conv_of_doubled_and_cropped", [](Experiment& e) {
                     const Value doubled = up_sample(e.graph, e.image(1, 9, 8, 4), {2, 2});
                     for (int64_t cut = 0; cut < 9; ++cut) {
                       const Value cropped = pad(e.graph, doubled, {-cut / 3, -cut / 3}, {-cut % 3, -cut % 3});
                       for (const ConvOptions& options : {kSame, ConvOptions{}}) {
                         e.output(convolved(e, cropped, {3, 3}, 2, options));
                         e.output(conv_transpose(e.graph, cropped, e.filter({3, 3}, 2, 4), options));
                       }
                       e.output(convolved(e, cropped, {1, 1}, 2));
                     }
                   }});
}

}  // namespace

void add_convolutions(std::vector<Case>& table) {
  add_up_sampled(table);
  const std::vector<ConvRow> rows = {
      {{2, 9, 11, 5}, {3, 3}, 7, kSame},
      {{1, 1, 1, 4}, {3, 3}, 3, kSame},
      {{3, 6, 5, 16}, {3, 3}, 32, {}},
      {{1, 13, 70, 17}, {3, 3}, 33, kSame},
      {{2, 7, 6, 150}, {3, 3}, 141, kSame},
      {{3, 70, 66, 3}, {3, 3}, 4, kSame},
      {{2, 8, 9, 1}, {3, 3}, 1, kSame},
      {{2, 19, 53, 13}, {1, 1}, 70, {}},
      {{2, 9, 8, 20}, {2, 2}, 9, {.stride = {2, 2}}},
      {{1, 12, 11, 6}, {3, 3}, 18, {.stride = {2, 2}, .padding = Padding::same}},
      {{1, 9, 10, 3}, {1, 1}, 5, {.stride = {2, 3}, .padding = Padding::same}},
      {{1, 11, 13, 4}, {4, 2}, 6, {.stride = {3, 1}, .padding = Padding::same}},
      {{1, 10, 55, 9}, {7, 7}, 17, kSame},
      {{2, 9, 12, 8}, {3, 3}, 8, {.dilation = {2, 3}, .padding = Padding::same}},
      {{1, 15, 14, 2}, {3, 5}, 3, {.stride = {2, 2}, .dilation = {2, 2}}},
      {{2, 67, 64, 2}, {2, 1}, 2, kSame},
      {{1, 5, 6, 70}, {1, 2}, 81, {}},
      {{2, 29, 37, 19}, {7, 7}, 21, kSame},
      {{1, 40, 75, 33}, {4, 5}, 30, {}},
      {{2, 21, 20, 7}, {13, 8}, 13, kSame},
      {{3, 120, 99, 5}, {7, 7}, 8, kSame},
      {{2, 47, 59, 37}, {3, 3}, 50, kSame},
      {{70, 1, 1, 100}, {1, 1}, 13, {}},
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const ConvRow row = rows[i];
    const std::string name = fmt::format("{}_{}_{}_to_{}", i, to_string(row.size), row.image[3], row.filters);
    const auto image = [row](Experiment& e) { return e.image(row.image[0], row.image[1], row.image[2], row.image[3]); };
    table.push_back(
        {"conv_" + name, [=](Experiment& e) { e.output(convolved(e, image(e), row.size, row.filters, row.options)); }});
    table.push_back({"conv_transpose_" + name, [=](Experiment& e) {
                       const Value filter = e.filter(row.size, row.filters, row.image[3]);
                       e.output(conv_transpose(e.graph, image(e), filter, row.options));
                     }});
  }
}

// Where a ReLU's input is within rounding of zero, backends may rightly differ on its gradient. These have no such
// input.
void add_networks(std::vector<Case>& table) {
  for (const bool training : {false, true}) {
    table.push_back({training ? "unet_training" : "unet_frozen",
                     [=](Experiment& e) { e.output(small_unet(e, e.image(2, 12, 16, 3), training)); }});
  }
  table.push_back(
      {"unet_inference", [](Experiment& e) { e.output(small_unet(e, e.image(1, 36, 44, 3), false)); }, false});
  table.push_back({"moments_of_a_large_mean",
                   [](Experiment& e) {
                     const Value x = e.image(2, 30, 30, 2, 999, 1001);
                     e.output(moments(e.graph, x).variance);
                     const Value copy = conv(e.graph, x, e.given({{1, 1, 2, 2}, e.dtype}, {1, 0, 0, 1}));
                     e.output(moments(e.graph, copy).variance);
                   },
                   false});
}

}  // namespace delta::conformance
