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

struct Settings {
  std::vector<double> resolutions{1};
  Restriction restriction;
  int64_t random_state = 0;
  std::string key_added = "leiden";
  bool use_weights = true;
  int64_t n_iterations = -1;
  graph::GraphChoice graph{"leiden"};
  std::optional<std::string> flavor;
  std::optional<bool> directed;

  std::string key(double resolution) const {
    const std::string stem =
        restriction.is_given() && key_added == "leiden" ? "leiden_R" : key_added;
    return resolutions.size() == 1 ? stem : fmt::format("{}_{}", stem, resolution);
  }
};

// Largest first, and of equal ones that with the first cell. Cells that `chosen` leaves out don't
// count, unless it is empty. Returns how many clusters there are.
int64_t number_by_size(Communities& found, const Mask& chosen) {
  std::vector<int32_t> sizes(found.count);
  std::vector<int32_t> order;
  for (size_t cell = 0; cell < found.of_node.size(); ++cell) {
    if (!chosen.empty() && chosen[cell] == 0) continue;
    if (sizes[found.of_node[cell]]++ == 0) order.push_back(found.of_node[cell]);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](int32_t a, int32_t b) { return sizes[a] > sizes[b]; });
  std::vector<int32_t> numbers(found.count, -1);
  for (size_t place = 0; place < order.size(); ++place) {
    numbers[order[place]] = static_cast<int32_t>(place);
  }
  for (int32_t& label : found.of_node) label = numbers[label];
  return std::ssize(order);
}

class Cluster final : public Step {
 public:
  explicit Cluster(const Settings& settings) : settings_(settings) {}

  void finish(Analysis& analysis) override {
    Communicator& ranks = analysis.ranks;
    const Restriction& restriction = settings_.restriction;
    Restriction::Cells restricted;
    Mask all_chosen;
    if (restriction.is_given()) {
      restricted = restriction.find_cells(analysis);
      all_chosen = ranks.all_gather(restricted.chosen);
    }
    const Grid grid(analysis.backend, analysis.threads);
    const auto gathered = settings_.graph.gather(analysis, grid, settings_.use_weights, all_chosen);

    for (const double resolution : settings_.resolutions) {
      Communities found;
      int64_t clusters = 0;
      if (ranks.is_root()) {
        found = find_communities(grid, gathered.graph, resolution, settings_.n_iterations,
                                 random_bits(0, settings_.random_state));
        clusters = number_by_size(found, all_chosen);
        log::info("leiden: {} at resolution {}, with modularity {:.4f}, after {}",
                  plural(clusters, "cluster"), resolution, found.modularity,
                  plural(found.iterations, "iteration"));
      }
      broadcast_value(ranks, clusters);
      broadcast_value(ranks, found.modularity);
      std::vector<int32_t> labels = graph::scatter_from_root(ranks, std::move(found.of_node),
                                                             count_kept(*analysis.view.cells()));
      Strings names = restriction.is_given()
                          ? restriction.complete(labels, clusters, restricted, ranks)
                          : cluster_names(clusters);
      set_clusters(analysis, settings_.key(resolution), labels, std::move(names));
      analysis.entry(settings_.key(resolution))
          .set("modularity", Element::scalar(found.modularity));
    }
  }

 private:
  const Settings& settings_;
};

class Leiden final : public Stage {
 public:
  void declare(Options& options) override {
    options
        .add("resolution", settings_.resolutions,
             "Higher gives more clusters. Several give a column each, named like leiden_0.5")
        .at_least(0)
        .at_most(1e12);
    settings_.restriction.declare(options);
    options.add("random_state", settings_.random_state, "The seed");
    options.add("key_added", settings_.key_added, "The obs column and uns key");
    options.add("use_weights", settings_.use_weights, "With false, all edges weigh the same");
    options
        .add("n_iterations", settings_.n_iterations,
             "How often the algorithm runs, each time from its last result; -1 until it settles")
        .at_least(-1);
    settings_.graph.declare(options);
    options.add("flavor", settings_.flavor, "Taken for scanpy's sake; it changes nothing")
        .one_of({"igraph", "leidenalg"});
    options.add("directed", settings_.directed, "Taken for scanpy's sake; it can only be false");
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    const std::vector<double>& resolutions = settings_.resolutions;
    if (resolutions.empty() && !is_list(node.find("resolution"))) settings_.resolutions = {1};
    if (resolutions.empty() ||
        std::set(resolutions.begin(), resolutions.end()).size() != resolutions.size()) {
      mistakes.add(node.place_of("resolution"),
                   "leiden.resolution must be a number, or a list of different numbers");
    }
    if (settings_.n_iterations == 0) {
      mistakes.add(node.place_of("n_iterations"),
                   "leiden.n_iterations must be at least 1, or -1 to go on until it settles");
    }
    if (settings_.directed.value_or(false)) {
      mistakes.add(node.place_of("directed"),
                   "leiden reads every graph as undirected, which for a graph from neighbors "
                   "comes to the same; leave out directed");
    }
  }

  void plan(Plan& plan) override {
    settings_.restriction.plan(plan);
    plan.add(std::make_unique<Cluster>(settings_), settings_.graph.plan(plan, 0));
    for (const double resolution : settings_.resolutions) {
      const std::string key = settings_.key(resolution);
      plan.makes(
          {.kind = Product::Kind::clusters,
           .name = key,
           .like = Column::of_text({}),  // only the run tells which categories there are
           .uns = key,
           .params = {
               {"resolution", Element::scalar(resolution)}, "random_state", "n_iterations"}});
    }
    plan.describe(fmt::format(
        "{} were clustered on the neighbour graph by the Leiden algorithm (Traag et al. 2019), at "
        "resolution {}.",
        settings_.restriction.is_given() ? "Chosen groups of cells" : "Cells",
        fmt::join(settings_.resolutions, ", ")));
  }

 private:
  static bool is_list(const ConfigNode* node) {
    return node != nullptr && node->kind == ConfigNode::Kind::list;
  }

  Settings settings_;
};

}  // namespace
}  // namespace leiden

std::unique_ptr<Stage> make_leiden() {
  return std::make_unique<leiden::Leiden>();
}

}  // namespace scpipe
