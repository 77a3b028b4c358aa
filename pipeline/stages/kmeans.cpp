#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/kmeans/lloyd.hpp"
#include "pipeline/methods/representation.hpp"

namespace scpipe {
namespace kmeans {
namespace {

struct Settings {
  int64_t n_clusters = 8;
  int64_t n_init = 1;
  int64_t max_iter = 300;
  double tol = 1e-4;
  int64_t random_state = 0;
  Representation representation;
  std::string key_added = "kmeans";
};

std::string too_few_cells(int64_t clusters, int64_t cells) {
  return fmt::format("n_clusters is {}, but there are only {} cells; lower it", clusters, cells);
}

class Cluster final : public Step {
 public:
  explicit Cluster(const Settings& settings) : settings_(settings) {}

  void finish(Analysis& analysis) override {
    const auto coordinates = settings_.representation.load(analysis, "kmeans");
    PointSet points(analysis, coordinates.values, coordinates.dims);
    if (settings_.n_clusters > points.size()) {
      throw UserError("kmeans: {}", too_few_cells(settings_.n_clusters, points.size()));
    }
    const double tolerance = settings_.tol * mean_variance(points);
    Fit best;
    std::vector<int32_t> labels;
    for (int64_t start = 0; start < settings_.n_init; ++start) {
      const uint64_t key = random_bits(random_bits(0, settings_.random_state), start);
      Fit fit =
          refine(points, seed_centres(points, static_cast<int32_t>(settings_.n_clusters), key),
                 settings_.max_iter, tolerance);
      log::debug("kmeans: inertia {} after {} iterations", fit.inertia, fit.iterations);
      if (start > 0 && fit.inertia >= best.inertia) continue;
      best = std::move(fit);
      labels = points.labels();
    }
    if (!best.converged)
      log::warn("kmeans: stopped at max_iter ({}) before converging", settings_.max_iter);
    if (const auto empty = std::count(best.sizes.begin(), best.sizes.end(), 0); empty > 0) {
      log::warn("kmeans: {} of {} clusters are empty; the cells may have fewer distinct positions",
                empty, settings_.n_clusters);
    }
    record(analysis, best, labels, coordinates.dims);
  }

 private:
  void record(Analysis& analysis, const Fit& fit, const std::vector<int32_t>& labels,
              int64_t dims) const {
    set_clusters(analysis, settings_.key_added, labels, cluster_names(settings_.n_clusters));

    Array centres = Array::of(fit.centres);
    centres.shape = {settings_.n_clusters, dims};
    analysis.params(settings_.key_added).set("n_pcs", Element::scalar(dims));
    analysis.entry(settings_.key_added)
        .set("cluster_centers", {std::move(centres)})
        .set("inertia", Element::scalar(fit.inertia))
        .set("n_iter", Element::scalar(fit.iterations));
  }

  const Settings& settings_;
};

class KMeans final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("n_clusters", settings_.n_clusters, "How many clusters").at_least(1).at_most(1e6);
    options
        .add("n_init", settings_.n_init,
             "How many starts, each by greedy k-means++; the one with the least inertia is kept")
        .at_least(1);
    options.add("max_iter", settings_.max_iter, "The most iterations from one start").at_least(1);
    options
        .add("tol", settings_.tol,
             "Stop when the centres' squared shift is this share of the mean variance")
        .at_least(0);
    options.add("random_state", settings_.random_state, "The seed");
    settings_.representation.declare(options);
    options.add("key_added", settings_.key_added, "The obs column and uns key");
  }

  void plan(Plan& plan) override {
    if (settings_.n_clusters > plan.forecast.most_cells) {
      plan.mistake("n_clusters", too_few_cells(settings_.n_clusters, plan.forecast.most_cells));
    }
    plan.add(std::make_unique<Cluster>(settings_), settings_.representation.plan(plan));
    plan.makes({.kind = Product::Kind::clusters,
                .name = settings_.key_added,
                .like = Column::categorical(Array::zeros(DType::i32, {0}),
                                            Column::of_text(cluster_names(settings_.n_clusters))),
                .uns = settings_.key_added,
                .params = {"n_clusters",
                           "n_init",
                           "random_state",
                           {"use_rep", Element::text(settings_.representation.key())}}});
    plan.describe(
        fmt::format("Cells were grouped into {} clusters by k-means on {}, from a k-means++ start.",
                    settings_.n_clusters, settings_.representation.key()));
    plan.works_in(PointSet::least_memory(plan.forecast.local_cells));
  }

 private:
  Settings settings_;
};

}  // namespace
}  // namespace kmeans

std::unique_ptr<Stage> make_kmeans() {
  return std::make_unique<kmeans::KMeans>();
}

}  // namespace scpipe
