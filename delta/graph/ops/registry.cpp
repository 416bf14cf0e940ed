#include "delta/graph/ops/registry.h"

#include <array>

#include "base/error.h"
#include "base/wording.h"
#include "delta/graph/ops/all.h"

namespace delta {
namespace {

struct Entry {
  std::string_view name;
  Operation (*read)(Attributes&);
};

template <class Op>
Operation read(Attributes& attributes) {
  Op op;
  if constexpr (requires { &Op::attributes; }) op.attributes(attributes);
  return op;
}

template <class... Ops>
constexpr auto entries() {
  return std::array{Entry{Ops::kName, read<Ops>}...};
}

using namespace ops;
constexpr auto kEntries = entries<Input, Parameter, Constant,                            //
                                  Binary, Sum, Broadcast, Reshape,                       //
                                  Unary, UnaryGradient, Softmax, SoftmaxGradient,        //
                                  Moments, Affine, AffineSums,                           //
                                  Conv, ConvTranspose, ConvFilterGradient,               //
                                  MaxPool, MaxPoolGradient, UpSample, UpSampleGradient,  //
                                  Depthwise, DepthwiseFilterGradient, Remap,             //
                                  Concatenate, Split, Dropout, Noise,                    //
                                  CrossEntropy, CrossEntropyGradient, LookUp,            //
                                  Assign, SgdUpdate, AdamUpdate>();

}  // namespace

std::vector<std::string> operation_names() {
  std::vector<std::string> names;
  for (const Entry& entry : kEntries) names.emplace_back(entry.name);
  return names;
}

Operation read_operation(std::string_view name, Attributes& attributes) {
  for (const Entry& entry : kEntries) {
    if (entry.name == name) return entry.read(attributes);
  }
  throw Error("unknown operation '" + std::string(name) + "'", suggest_name(name, operation_names()));
}

}  // namespace delta
