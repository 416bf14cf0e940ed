// Arithmetic on the values of images or labels, as the steps of a `preprocess` list.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace delta::imagery {

struct PreprocessingStep {
  enum class Kind {
    scale,             // divides by the argument
    offset,            // adds the argument
    clip,              // to the two arguments, or to a pair for each band
    sqrt,              // of a negative value is 0
    cbrt,              // keeps the sign; arguments, if any, mark the bands that it applies to
    gauss_mult_noise,  // the argument is the factor's deviation; only the training loader draws it
    substitute,        // the value is an index into the arguments
  };
  Kind kind = Kind::scale;
  std::vector<double> arguments;

  bool operator==(const PreprocessingStep&) const = default;
};

using PreprocessingSteps = std::vector<PreprocessingStep>;

// As configs and model files spell them, in the order of Kind.
const std::vector<std::string>& preprocessing_step_names();

bool has_step(const PreprocessingSteps& steps, PreprocessingStep::Kind kind);
// The number of bands that the step has arguments for, or 0 if it treats all alike.
size_t listed_bands(const PreprocessingStep& step);
bool has_usable_arguments(const PreprocessingStep& step);

// A value that `substitute` does not list becomes NaN.
void apply_step(const PreprocessingStep& step, std::span<float> values);
double apply_steps(const PreprocessingSteps& steps, double value);

// "divided by 1024", "clipped to 0..2"
std::string describe(const PreprocessingStep& step);

}  // namespace delta::imagery
