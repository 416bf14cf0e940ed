#include "delta/backends/cuda/operations.h"

namespace delta::cuda {

void Pointwise::attributes(Attributes& field) {
  field("over", shape);
  for (Step& step : steps) {
    field("step", step.kind,
          std::array<std::string_view, 6>{"function", "gradient", "binary", "reversed", "affine", "add_product"});
    if (step.kind <= Step::Kind::gradient) ops::Unary{step.function, step.parameter}.attributes(field);
    if (step.kind == Step::Kind::binary || step.kind == Step::Kind::reversed)
      ops::Binary{step.binary}.attributes(field);
  }
  field("result", result, std::array<std::string_view, 4>{"values", "sum", "affine_sums", "moments"});
  field("type", type);
}

bool LibraryConv::is_matrix_product() const {
  return window.size == Extent{1, 1} && window.stride == Extent{1, 1} && window.before == Extent{};
}

void LibraryConv::attributes(Attributes& field) {
  field("pass", pass, std::array<std::string_view, 3>{"forward", "data", "filter"});
  window.attributes(field);
  field("image", image);
  field("filters", filters);
}

Types LibraryConv::output_types(const Types& inputs) const {
  require(inputs[0].shape == (pass == Pass::data ? result() : image) &&
              inputs[1].shape == (pass == Pass::filter ? result() : filter()) && inputs[0].dtype == inputs[1].dtype,
          "the operands that it was made for", inputs);
  return {{pass == Pass::forward ? result() : pass == Pass::data ? image : filter(), inputs[0].dtype}};
}

double LibraryConv::flops(const Types&, const Types&) const {
  return 2 * static_cast<double>(result().pixels()) * static_cast<double>(filter().elements());
}

void Repack::attributes(Attributes& field) {
  field("unpacks", unpacks);
  field("type", type);
}

}  // namespace delta::cuda
