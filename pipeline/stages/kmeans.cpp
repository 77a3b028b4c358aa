#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/kmeans/lloyd.hpp"
#include "pipeline/methods/representation.hpp"

namespace scpipe {
namespace kmeans {
namespace {

std::string too_few_cells(int64_t clusters, int64_t cells) {
  return fmt::format("n_clusters is {}, but there are only {} cells; lower it", clusters, cells);
}

class KMeans final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("n_clusters", n_clusters_, "How many clusters").at_least(1).at_most(1e6);
    options
        .add("n_init", n_init_,
             "How many starts, each by greedy k-means++; the one with the least inertia is kept")
        .at_least(1);
    options.add("max_iter", max_iter_, "The most iterations from one start").at_least(1);
    options
        .add("tol", tol_, "Stop when the centres' squared shift is this share of the mean variance")
        .at_least(0);
    options.add("random_state", random_state_, "The seed");
    representation_.declare(options);
    options.add("key_added", key_added_, "The obs column and uns key");
  }

  void plan(Plan& plan) override {
    if (n_clusters_ > plan.forecast.most_cells) {
      plan.mistake("n_clusters", too_few_cells(n_clusters_, plan.forecast.most_cells));
    }
    plan.add([this](Analysis& analysis) { cluster(analysis); }, representation_.plan(plan));
    plan.makes({.kind = Product::Kind::clusters,
                .name = key_added_,
                .like = Column::categorical(Array::zeros(DType::i32, {0}),
                                            Column::of_text(cluster_names(n_clusters_))),
                .uns = key_added_,
                .params = {"n_clusters",
                           "n_init",
                           "random_state",
                           {"use_rep", Element::text(representation_.key())}}});
    plan.describe(
        fmt::format("Cells were grouped into {} clusters by k-means on {}, from a k-means++ start.",
                    n_clusters_, representation_.key()));
    plan.works_in(PointSet::least_memory(plan.forecast.local_cells));
  }

 private:
  void cluster(Analysis& analysis) const {
    const auto coordinates = representation_.load(analysis, "kmeans");
    PointSet points(analysis, coordinates.values, coordinates.dims);
    if (n_clusters_ > points.size()) {
      throw UserError("kmeans: {}", too_few_cells(n_clusters_, points.size()));
    }
    const double tolerance = tol_ * mean_variance(points);
    Fit best;
    std::vector<int32_t> labels;
    for (int64_t start = 0; start < n_init_; ++start) {
      const uint64_t key = random_bits(random_bits(0, random_state_), start);
      Fit fit = refine(points, seed_centres(points, static_cast<int32_t>(n_clusters_), key),
                       max_iter_, tolerance);
      log::debug("kmeans: inertia {} after {} iterations", fit.inertia, fit.iterations);
      if (start > 0 && fit.inertia >= best.inertia) continue;
      best = std::move(fit);
      labels = points.labels();
    }
    if (!best.converged) log::warn("kmeans: stopped at max_iter ({}) before converging", max_iter_);
    if (const auto empty = std::count(best.sizes.begin(), best.sizes.end(), 0); empty > 0) {
      log::warn("kmeans: {} of {} clusters are empty; the cells may have fewer distinct positions",
                empty, n_clusters_);
    }
    record(analysis, best, labels, coordinates.dims);
  }

  void record(Analysis& analysis, const Fit& fit, const std::vector<int32_t>& labels,
              int64_t dims) const {
    set_clusters(analysis, key_added_, labels, cluster_names(n_clusters_));

    Array centres = Array::of(fit.centres);
    centres.shape = {n_clusters_, dims};
    analysis.params(key_added_).set("n_pcs", Element::scalar(dims));
    analysis.entry(key_added_)
        .set("cluster_centers", {std::move(centres)})
        .set("inertia", Element::scalar(fit.inertia))
        .set("n_iter", Element::scalar(fit.iterations));
  }

  int64_t n_clusters_ = 8;
  int64_t n_init_ = 1;
  int64_t max_iter_ = 300;
  double tol_ = 1e-4;
  int64_t random_state_ = 0;
  Representation representation_;
  std::string key_added_ = "kmeans";
};

}  // namespace
}  // namespace kmeans

std::unique_ptr<Stage> make_kmeans() {
  return std::make_unique<kmeans::KMeans>();
}

}  // namespace scpipe
