#include "delta/backends/cuda/operations.h"

namespace delta::cuda {

Attributes Pointwise::attributes() const {
  Attributes all("over", shape.sizes());
  for (const Step& step : steps) {
    all += {"step", step.kind, {"function", "gradient", "binary", "reversed", "affine", "add_product"}};
    if (step.kind <= Step::Kind::gradient) all += ops::Unary{step.function, step.parameter}.attributes();
    if (step.kind == Step::Kind::binary || step.kind == Step::Kind::reversed)
      all += ops::Binary{step.binary}.attributes();
  }
  return {all, {"result", result, {"values", "sum", "affine_sums", "moments"}}, {"type", type}};
}

Attributes LibraryConv::attributes() const {
  return {{"pass", pass, {"forward", "data", "filter"}},
          window.attributes(),
          {"image", image.sizes()},
          {"filters", filters}};
}

bool LibraryConv::is_matrix_product() const {
  return window.size == Extent{1, 1} && window.stride == Extent{1, 1} && window.before == Extent{};
}

Types LibraryConv::output_types(const Types& inputs) const {
  require(inputs[0].shape == (pass == Pass::data ? result() : image) &&
              inputs[1].shape == (pass == Pass::filter ? result() : filter()) && inputs[0].dtype == inputs[1].dtype,
          "the operands that it was made for", inputs);
  return {{pass == Pass::forward ? result() : pass == Pass::data ? image : filter(), inputs[0].dtype}};
}

}  // namespace delta::cuda
