// An operation is a plain struct of attributes with these members, of which only the first two are required:
//
//   static constexpr std::string_view kName;
//   Types output_types(const Types& inputs) const;    the shape rule; throws Error when the inputs do not fit
//   Attributes attributes() const;
//   void backward(Backward& pass) const;              the gradient, as graph nodes
//   WindowRule window_rule() const;                   by default, the whole input is needed
//   double flops(const Types& inputs, const Types& outputs) const;   by default, one per element of the largest
//   bool may_overwrite(size_t input) const;           whether output 0 may take that input's memory
//   bool writes(size_t input) const;                  whether that input, a parameter, is updated in place
//   static constexpr bool kRandom;                    draws random numbers
//
// `Operation` holds any such struct.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "delta/graph/attributes.h"
#include "delta/graph/sliding.h"
#include "delta/tensor/shape.h"

namespace delta {

class Backward;
using Types = std::vector<TensorType>;

// Which input pixels an output pixel needs.
struct WindowRule {
  enum class Kind {
    whole,       // all of them
    sliding,     // those under the window; the default window is the pixel itself
    transposed,  // those whose window covers it
  };
  Kind kind = Kind::whole;
  Sliding window;

  static WindowRule pointwise() { return {Kind::sliding, {}}; }
};

// For shape rules: throws an Error that gives the rule ("needs ...") and the types received.
void require(bool condition, std::string_view rule, const Types& inputs);
inline bool is_image(const TensorType& type) { return type.is_float() && type.shape.rank() == 4; }
double largest_element_count(const Types& inputs, const Types& outputs);

class Operation {
 public:
  template <class Op>
  requires requires { Op::kName; }
  Operation(Op op) : held_(std::make_shared<Held<Op>>(std::move(op))) {}

  template <class Op>
  const Op* as() const {
    return is<Op>() ? &static_cast<const Held<Op>&>(*held_).op : nullptr;
  }
  template <class Op>
  bool is() const {
    return name() == Op::kName;
  }

  std::string_view name() const { return held_->name; }
  // The name and attributes. Two operations do the same exactly when these are equal.
  std::string describe() const;
  Types output_types(const Types& inputs) const { return held_->output_types(inputs); }
  // False for an operation that has no gradient.
  bool backward(Backward& pass) const { return held_->backward(pass); }
  WindowRule window_rule() const { return held_->window_rule; }
  double flops(const Types& inputs, const Types& outputs) const { return held_->flops(inputs, outputs); }
  bool may_overwrite(size_t input) const { return held_->may_overwrite(input); }
  bool writes(size_t input) const { return held_->writes(input); }
  // An update always writes its first input.
  bool is_stateful() const { return writes(0); }
  bool is_random() const { return held_->is_random; }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual Attributes attributes() const = 0;
    virtual Types output_types(const Types& inputs) const = 0;
    virtual bool backward(Backward& pass) const = 0;
    virtual double flops(const Types& inputs, const Types& outputs) const = 0;
    virtual bool may_overwrite(size_t input) const = 0;
    virtual bool writes(size_t input) const = 0;

    std::string_view name;
    WindowRule window_rule;
    bool is_random = false;
  };

  template <class Op>
  struct Held final : Interface {
    explicit Held(Op given) : op(std::move(given)) {
      name = Op::kName;
      if constexpr (requires { &Op::window_rule; }) window_rule = op.window_rule();
      is_random = requires { Op::kRandom; };
    }

    Attributes attributes() const override {
      if constexpr (requires { &Op::attributes; }) return op.attributes();
      return {};
    }
    Types output_types(const Types& inputs) const override { return op.output_types(inputs); }
    bool backward(Backward& pass) const override {
      constexpr bool kHasGradient = requires { &Op::backward; };
      if constexpr (kHasGradient) op.backward(pass);
      return kHasGradient;
    }
    double flops(const Types& inputs, const Types& outputs) const override {
      if constexpr (requires { &Op::flops; }) return op.flops(inputs, outputs);
      return largest_element_count(inputs, outputs);
    }
    bool may_overwrite(size_t input) const override {
      if constexpr (requires { &Op::may_overwrite; }) return op.may_overwrite(input);
      return false;
    }
    bool writes(size_t input) const override {
      if constexpr (requires { &Op::writes; }) return op.writes(input);
      return false;
    }

    Op op;
  };

  std::shared_ptr<const Interface> held_;
};

}  // namespace delta
