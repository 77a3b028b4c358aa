#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/log.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "core/wire.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/graph/graph_choice.hpp"
#include "pipeline/methods/graph/root_share.hpp"
#include "pipeline/stages/leiden/communities.hpp"
#include "pipeline/stages/leiden/restriction.hpp"

namespace scpipe {
namespace leiden {
namespace {

// Largest first, and of equal ones that with the first cell. Cells that `chosen` leaves out don't
// count, unless it is empty. Returns how many clusters there are.
int64_t number_by_size(Communities& found, const Mask& chosen) {
  std::vector<int32_t> sizes(found.count);
  std::vector<int32_t> order;
  for (size_t cell = 0; cell < found.of_node.size(); ++cell) {
    if (!chosen.empty() && chosen[cell] == 0) continue;
    if (sizes[found.of_node[cell]]++ == 0) order.push_back(found.of_node[cell]);
  }
  std::ranges::stable_sort(order, [&](int32_t a, int32_t b) { return sizes[a] > sizes[b]; });
  std::vector<int32_t> numbers(found.count, -1);
  for (size_t place = 0; place < order.size(); ++place) {
    numbers[order[place]] = static_cast<int32_t>(place);
  }
  for (int32_t& label : found.of_node) label = numbers[label];
  return std::ssize(order);
}

class Leiden final : public Stage {
 public:
  void declare(Options& options) override {
    options
        .add("resolution", resolutions_,
             "Higher gives more clusters. Several give a column each, named like leiden_0.5")
        .at_least(0)
        .at_most(1e12);
    restriction_.declare(options);
    options.add("random_state", random_state_, "The seed");
    options.add("key_added", key_added_, "The obs column and uns key");
    options.add("use_weights", use_weights_, "With false, all edges weigh the same");
    options
        .add("n_iterations", n_iterations_,
             "How often the algorithm runs, each time from its last result; -1 until it settles")
        .at_least(-1);
    graph_.declare(options);
    options.add("flavor", flavor_, "Taken for scanpy's sake; it changes nothing")
        .one_of({"igraph", "leidenalg"});
    options.add("directed", directed_, "Taken for scanpy's sake; it can only be false");
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    const std::vector<double>& resolutions = resolutions_;
    if (resolutions.empty() && !is_list(node.find("resolution"))) resolutions_ = {1};
    if (resolutions.empty() ||
        std::set(resolutions.begin(), resolutions.end()).size() != resolutions.size()) {
      mistakes.add(node.place_of("resolution"),
                   "leiden.resolution must be a number, or a list of different numbers");
    }
    if (n_iterations_ == 0) {
      mistakes.add(node.place_of("n_iterations"),
                   "leiden.n_iterations must be at least 1, or -1 to go on until it settles");
    }
    if (directed_.value_or(false)) {
      mistakes.add(node.place_of("directed"),
                   "leiden reads every graph as undirected, which for a graph from neighbors "
                   "comes to the same; leave out directed");
    }
  }

  void plan(Plan& plan) override {
    restriction_.plan(plan);
    plan.add([this](Analysis& analysis) { cluster(analysis); }, graph_.plan(plan, 0));
    for (const double resolution : resolutions_) {
      const std::string name = key(resolution);
      plan.makes(
          {.kind = Product::Kind::clusters,
           .name = name,
           .like = Column::of_text({}),  // only the run tells which categories there are
           .uns = name,
           .params = {
               {"resolution", Element::scalar(resolution)}, "random_state", "n_iterations"}});
    }
    plan.describe(fmt::format(
        "{} were clustered on the neighbour graph by the Leiden algorithm (Traag et al. 2019), at "
        "resolution {}.",
        restriction_.is_given() ? "Chosen groups of cells" : "Cells",
        fmt::join(resolutions_, ", ")));
  }

 private:
  void cluster(Analysis& analysis) const {
    Communicator& ranks = analysis.ranks;
    Restriction::Cells restricted;
    Mask all_chosen;
    if (restriction_.is_given()) {
      restricted = restriction_.find_cells(analysis);
      all_chosen = ranks.all_gather(restricted.chosen);
    }
    const Grid grid(analysis.backend, analysis.threads);
    const auto gathered = graph_.gather(analysis, grid, use_weights_, all_chosen);

    for (const double resolution : resolutions_) {
      Communities found;
      int64_t clusters = 0;
      if (ranks.is_root()) {
        found = find_communities(grid, gathered.graph, resolution, n_iterations_,
                                 random_bits(0, random_state_));
        clusters = number_by_size(found, all_chosen);
        log::info("leiden: {} at resolution {}, with modularity {:.4f}, after {}",
                  plural(clusters, "cluster"), resolution, found.modularity,
                  plural(found.iterations, "iteration"));
      }
      broadcast_value(ranks, clusters);
      broadcast_value(ranks, found.modularity);
      std::vector<int32_t> labels = graph::scatter_from_root(ranks, std::move(found.of_node),
                                                             count_kept(*analysis.view.cells()));
      Strings names = restriction_.is_given()
                          ? restriction_.complete(labels, clusters, restricted, ranks)
                          : cluster_names(clusters);
      set_clusters(analysis, key(resolution), labels, std::move(names));
      analysis.entry(key(resolution)).set("modularity", Element::scalar(found.modularity));
    }
  }

  static bool is_list(const ConfigNode* node) {
    return node != nullptr && node->kind == ConfigNode::Kind::list;
  }

  std::string key(double resolution) const {
    const std::string stem =
        restriction_.is_given() && key_added_ == "leiden" ? "leiden_R" : key_added_;
    return resolutions_.size() == 1 ? stem : fmt::format("{}_{}", stem, resolution);
  }

  std::vector<double> resolutions_{1};
  Restriction restriction_;
  int64_t random_state_ = 0;
  std::string key_added_ = "leiden";
  bool use_weights_ = true;
  int64_t n_iterations_ = -1;
  graph::GraphChoice graph_{"leiden"};
  std::optional<std::string> flavor_;
  std::optional<bool> directed_;
};

}  // namespace
}  // namespace leiden

std::unique_ptr<Stage> make_leiden() {
  return std::make_unique<leiden::Leiden>();
}

}  // namespace scpipe
