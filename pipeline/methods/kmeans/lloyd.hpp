#pragma once

#include <vector>

#include "pipeline/methods/kmeans/point_set.hpp"

// k-means with scikit-learn's meanings. All of it is collective.
namespace scpipe::kmeans {

struct Fit {
  std::vector<float> centres;
  std::vector<int64_t> sizes;
  double inertia = 0;
  int64_t iterations = 0;
  bool converged = false;
};

// The mean over the dimensions of the points' variance, which `tol` is relative to.
double mean_variance(PointSet& points);

// Greedy k-means++: each centre is the best of a few points drawn in proportion to their squared
// distance from the centres so far.
std::vector<float> seed_centres(PointSet& points, int32_t clusters, uint64_t key);

// Lloyd's iterations, until no label changes or the centres' squared shifts sum to `tolerance` at
// most. An empty cluster moves to the point farthest from its centre. Leaves the points labelled.
Fit refine(PointSet& points, std::vector<float> centres, int64_t most_iterations, double tolerance);

}  // namespace scpipe::kmeans
