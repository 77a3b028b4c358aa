#include "pipeline/methods/kmeans/lloyd.hpp"

#include <algorithm>
#include <cmath>

namespace scpipe::kmeans {
namespace {

// Returns whether any could be moved; none can when every point lies on a centre.
bool relocate_empty(PointSet& points, const std::vector<int64_t>& sizes,
                    const std::vector<float>& before, std::vector<float>& centres) {
  bool moved = false;
  for (size_t cluster = 0; cluster < sizes.size(); ++cluster) {
    if (sizes[cluster] > 0) continue;
    const size_t first = cluster * points.dims();
    const std::vector<uint32_t> farthest = points.draw(0, 1);
    if (farthest.empty()) {
      std::copy_n(&before[first], points.dims(), &centres[first]);
      continue;
    }
    const std::vector<float> point = points.at(farthest);
    points.approach(point, false);
    std::copy(point.begin(), point.end(), &centres[first]);
    moved = true;
  }
  return moved;
}

}  // namespace

double mean_variance(PointSet& points) {
  points.forget_labels();
  const std::vector<float> mean = points.assign(std::vector<float>(points.dims())).means;
  return points.assign(mean).inertia / static_cast<double>(points.size() * points.dims());
}

std::vector<float> seed_centres(PointSet& points, int32_t clusters, uint64_t key) {
  const int32_t trials = 2 + static_cast<int32_t>(std::log(clusters));
  std::vector<float> latest =
      points.at({static_cast<uint32_t>(random_bits(key, 0) % points.size())});
  std::vector<float> centres = latest;
  for (int32_t cluster = 1; cluster < clusters; ++cluster) {
    points.approach(latest, cluster == 1);
    const std::vector<float> candidates =
        points.at(points.draw(random_bits(key, cluster) | 1, trials));
    if (!candidates.empty()) {
      const std::vector<int64_t> potentials = points.potentials(candidates);
      const auto best = std::min_element(potentials.begin(), potentials.end()) - potentials.begin();
      std::copy_n(candidates.begin() + best * points.dims(), points.dims(), latest.begin());
    }
    centres.insert(centres.end(), latest.begin(), latest.end());
  }
  return centres;
}

Fit refine(PointSet& points, std::vector<float> centres, int64_t most_iterations,
           double tolerance) {
  points.forget_labels();
  bool is_still = false;
  for (int64_t iteration = 0;; ++iteration) {
    PointSet::Assignment assignment = points.assign(centres);
    const bool relocated = relocate_empty(points, assignment.sizes, centres, assignment.means);
    const bool converged = !relocated && (is_still || assignment.moved == 0);
    if (converged || iteration == most_iterations) {
      return {std::move(centres), std::move(assignment.sizes), assignment.inertia, iteration,
              converged};
    }
    double shift = 0;
    for (size_t i = 0; i < centres.size(); ++i) {
      const double difference = static_cast<double>(assignment.means[i]) - centres[i];
      shift += difference * difference;
    }
    is_still = !relocated && shift <= tolerance;
    centres = std::move(assignment.means);
  }
}

}  // namespace scpipe::kmeans
