// What a model keeps of its training imagery: a mixture of Gaussians. ml/novelty/ fits it and measures against it.
#pragma once

#include <vector>

namespace delta::ml {

struct PixelCluster {
  std::vector<double> mean;
  std::vector<double> root;  // the Cholesky factor of its covariance: the lower triangle, row by row

  bool operator==(const PixelCluster&) const = default;
};

struct SeenPixels {
  // By band. The network's input becomes (value - centre) * gain, with a gain of 0 for a band that was constant.
  std::vector<double> centre;
  std::vector<double> gains;
  // Many bands are reduced to their lengths along these axes, and the length of what is left. Empty for few bands.
  std::vector<std::vector<double>> axes;
  std::vector<PixelCluster> clusters;
  double limit = 1;  // the distance from the nearest cluster up to which a pixel is familiar

  int dimensions() const { return static_cast<int>(axes.empty() ? centre.size() : axes.size() + 1); }
  bool operator==(const SeenPixels&) const = default;
};

}  // namespace delta::ml
