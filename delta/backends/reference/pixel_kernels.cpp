// Reference kernels that do not care where in the image a pixel is.
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "delta/backends/reference/kernels.h"

namespace delta::reference {
namespace {

using namespace ops;

Values repeated(const Values& small, const Values& like) {
  return small.replicate(like.rows() / small.rows(), like.cols() / small.cols());
}

Values softmax_of(const Values& logits) {
  const Values powers = (logits - repeated(logits.rowwise().maxCoeff(), logits)).exp();
  return powers / repeated(powers.rowwise().sum(), powers);
}

void constant(const Constant& op, Operands&, Operands& out) {
  std::copy(op.values.begin(), op.values.end(), out[0].values.data());
}

// Where the element `index` of `large` comes from in a tensor that repeats to it.
int64_t source_index(const Shape& small, const Shape& large, int64_t index) {
  int64_t source = 0;
  int64_t pitch = 1;
  for (size_t back = 1; back <= small.rank(); ++back) {
    const int64_t size = small[small.rank() - back];
    source += index % large[large.rank() - back] % size * pitch;
    index /= large[large.rank() - back];
    pitch *= size;
  }
  return source;
}

Values expanded(const Operand& small, const Operand& large) {
  Values result = large.values;
  for (int64_t i = 0; i < result.size(); ++i) result(i) = small.values(source_index(small.shape, large.shape, i));
  return result;
}

void binary(const Binary& op, Operands& in, Operands& out) {
  Values& result = out[0].values;
  const Values left = expanded(in[0], out[0]);
  const Values right = expanded(in[1], out[0]);
  switch (op.kind) {
    case Binary::Kind::add: result = left + right; break;
    case Binary::Kind::subtract: result = left - right; break;
    case Binary::Kind::multiply: result = left * right; break;
    case Binary::Kind::divide: result = left / right; break;
    case Binary::Kind::maximum: result = (left < right).select(right, left); break;
    case Binary::Kind::minimum: result = (left > right).select(right, left); break;
    case Binary::Kind::greater: result = (left > right).cast<double>(); break;
  }
}

void sum(const Sum& op, Operands& in, Operands& out) {
  for (int64_t i = 0; i < in[0].values.size(); ++i)
    out[0].values(source_index(op.shape, in[0].shape, i)) += in[0].values(i);
}

void broadcast(const Broadcast&, Operands& in, Operands& out) { out[0].values = expanded(in[0], out[0]); }

// Storing the result rounds it.
void cast(const Cast&, Operands& in, Operands& out) { out[0].values = in[0].values; }

void reshape(const Reshape&, Operands& in, Operands& out) {
  std::copy_n(in[0].values.data(), in[0].values.size(), out[0].values.data());
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double normal_share(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

double value_of(const Unary& op, double x) {
  switch (op.function) {
    case Function::relu: return x < 0 ? 0 : x;
    case Function::sigmoid: return logistic(x);
    case Function::tanh: return std::tanh(x);
    case Function::inverse_root: return 1 / std::sqrt(x);
    case Function::root: return std::sqrt(x);
    case Function::exp: return std::exp(x);
    case Function::log: return std::log(x);
    case Function::abs: return std::abs(x);
    case Function::power: return std::pow(x, op.parameter);
    case Function::leaky_relu: return x < 0 ? op.parameter * x : x;
    case Function::elu: return x < 0 ? op.parameter * std::expm1(x) : x;
    case Function::softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Function::swish: return x * logistic(x);
    case Function::gelu: break;
  }
  return x * normal_share(x);
}

// `known` is the function's output y or its input x.
double slope_of(const UnaryGradient& op, double known) {
  const double x = known;
  const double y = known;
  switch (op.function) {
    case Function::relu: return y > 0 ? 1 : 0;
    case Function::sigmoid: return y * (1 - y);
    case Function::tanh: return 1 - y * y;
    case Function::inverse_root: return -0.5 * y * y * y;
    case Function::root: return y == 0 ? 0 : 0.5 / y;
    case Function::exp: return y;
    case Function::log: return 1 / x;
    case Function::abs: return x > 0 ? 1 : x < 0 ? -1 : 0;
    case Function::power: return x == 0 && op.parameter < 1 ? 0 : op.parameter * std::pow(x, op.parameter - 1);
    case Function::leaky_relu: return x > 0 ? 1 : op.parameter;
    case Function::elu: return x > 0 ? 1 : op.parameter * std::exp(x);
    case Function::softplus: return logistic(x);
    case Function::swish: return logistic(x) * (1 + x * (1 - logistic(x)));
    case Function::gelu: break;
  }
  return normal_share(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
}

void unary(const Unary& op, Operands& in, Operands& out) {
  out[0].values = in[0].values.unaryExpr([&](double x) { return value_of(op, x); });
}

void unary_gradient(const UnaryGradient& op, Operands& in, Operands& out) {
  out[0].values = in[0].values * in[1].values.unaryExpr([&](double known) { return slope_of(op, known); });
}

void softmax(const Softmax&, Operands& in, Operands& out) { out[0].values = softmax_of(in[0].values); }

void softmax_gradient(const SoftmaxGradient&, Operands& in, Operands& out) {
  const Values weighted = in[0].values * in[1].values;
  out[0].values = weighted - in[1].values * repeated(weighted.rowwise().sum(), weighted);
}

void moments(const Moments&, Operands& in, Operands& out) {
  const Values& x = in[0].values;
  out[0].values = x.colwise().mean();
  const Values squares = (x - repeated(out[0].values, x)).square();
  out[1].values = squares.colwise().mean();
}

void affine(const Affine&, Operands& in, Operands& out) {
  const Values& x = in[0].values;
  out[0].values = x * repeated(in[1].values, x) + repeated(in[2].values, x);
}

void affine_sums(const AffineSums&, Operands& in, Operands& out) {
  const Values products = in[0].values * in[1].values;
  out[0].values = products.colwise().sum();
  out[1].values = in[0].values.colwise().sum();
}

void concatenate(const Concatenate&, Operands& in, Operands& out) {
  int64_t first = 0;
  for (const Operand& part : in) {
    out[0].values.middleCols(first, part.values.cols()) = part.values;
    first += part.values.cols();
  }
}

void split(const Split&, Operands& in, Operands& out) {
  int64_t first = 0;
  for (Operand& part : out) {
    part.values = in[0].values.middleCols(first, part.values.cols());
    first += part.values.cols();
  }
}

void dropout(const Dropout& op, Operands& in, Operands& out) {
  const std::vector<int32_t> key(in[1].values.data(), in[1].values.data() + in[1].values.size());
  const int64_t per_sample = in[0].shape.elements() / in[0].shape.batch();
  for (int64_t i = 0; i < in[0].shape.elements(); ++i) {
    const bool kept = op.mask(key.data(), i / per_sample).keeps(static_cast<uint32_t>(i % per_sample));
    out[0].values(i) = kept ? in[0].values(i) / (1 - op.rate) : 0;
  }
}

void noise(const Noise& op, Operands& in, Operands& out) {
  const std::vector<int32_t> key(in[0].values.data(), in[0].values.data() + in[0].values.size());
  const int64_t per_sample = out[0].shape.elements() / out[0].shape.batch();
  for (int64_t i = 0; i < out[0].shape.elements(); ++i) {
    const DropoutMask mask = op.mask(key.data(), i / per_sample);
    const auto uniform = [&](int64_t which) {
      return ((mask.hash(static_cast<uint32_t>(2 * (i % per_sample) + which)) >> 9) + 0.5) * Noise::kUniformStep;
    };
    out[0].values(i) = std::sqrt(-2 * std::log(uniform(0))) * std::cos(2 * std::numbers::pi * uniform(1));
  }
}

// Calls `visit(pixel, label)` for each labelled pixel.
template <class Visit>
void for_each_label(const Operand& labels, int64_t classes, Visit visit) {
  for (int64_t pixel = 0; pixel < labels.values.size(); ++pixel) {
    const auto label = static_cast<int64_t>(labels.values(pixel));
    DELTA_ASSERT(label < classes);
    if (label >= 0) visit(pixel, label);
  }
}

void cross_entropy(const CrossEntropy&, Operands& in, Operands& out) {
  const Values& logits = in[0].values;
  double total = 0;
  double count = 0;
  for_each_label(in[1], logits.cols(), [&](int64_t pixel, int64_t label) {
    const Values shifted = logits.row(pixel) - logits.row(pixel).maxCoeff();
    total += in[2].values(label) * (std::log(shifted.exp().sum()) - shifted(label));
    ++count;
  });
  out[1].values(0) = std::max(count, 1.0);
  out[0].values(0) = total / out[1].scalar();
}

void cross_entropy_gradient(const CrossEntropyGradient&, Operands& in, Operands& out) {
  Values error = softmax_of(in[0].values);
  for_each_label(in[1], error.cols(), [&](int64_t pixel, int64_t label) {
    error(pixel, label) -= 1;
    out[0].values.row(pixel) = error.row(pixel) * in[2].values(label);
  });
}

void look_up(const LookUp&, Operands& in, Operands& out) {
  for_each_label(in[0], in[1].values.rows(),
                 [&](int64_t pixel, int64_t label) { out[0].values.row(pixel) = in[1].values.row(label); });
}

bool is_shut(bool gated, const Operands& in) { return gated && in.back().scalar() == 0; }

void assign(const Assign& op, Operands& in, Operands&) {
  if (!is_shut(op.gated, in)) in[0].values = in[1].values;
}

void sgd_update(const SgdUpdate& op, Operands& in, Operands&) {
  if (is_shut(op.gated, in)) return;
  Values& velocity = in[1].values;
  const Values descent = in[3].scalar() * in[2].values;
  velocity = op.momentum * velocity - descent;
  in[0].values += op.nesterov ? Values(op.momentum * velocity - descent) : velocity;
}

void adam_update(const AdamUpdate& op, Operands& in, Operands&) {
  if (is_shut(op.gated, in)) return;
  Values& first = in[1].values;
  Values& second = in[2].values;
  const Values& gradient = in[3].values;
  const double rate = in[4].scalar();
  const double step = in[5].scalar();
  first = op.beta1 * first + (1 - op.beta1) * gradient;
  second = op.beta2 * second + (1 - op.beta2) * gradient.square();
  const double corrected_rate = rate * std::sqrt(1 - std::pow(op.beta2, step)) / (1 - std::pow(op.beta1, step));
  in[0].values = in[0].values * (1 - rate * op.weight_decay) - corrected_rate * first / (second.sqrt() + op.epsilon);
}

}  // namespace

void add_pixel_kernels(KernelTable& table) {
  add_kernels(table, constant, binary, sum, broadcast, reshape, cast, unary, unary_gradient, softmax, softmax_gradient);
  add_kernels(table, moments, affine, affine_sums, concatenate, split, dropout, noise);
  add_kernels(table, cross_entropy, cross_entropy_gradient, look_up, assign, sgd_update, adam_update);
}

}  // namespace delta::reference
