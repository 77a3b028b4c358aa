#include "core/error.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "pipeline/methods/representation.hpp"
#include "pipeline/stages/neighbors/graph.hpp"

namespace scpipe {
namespace neighbors {
namespace {

struct Shape {
  int64_t own_cells, all_cells, dims, k;
  int ranks;
};

Memory search_memory(const Shape& shape, bool is_cosine, bool has_device) {
  Memory memory =
      Search::least_memory(shape.all_cells, shape.dims + (is_cosine ? 1 : 0), shape.k, has_device);
  memory.host += AllPoints::bytes(shape.all_cells, shape.dims, is_cosine, shape.ranks);
  return memory;
}

class Neighbors final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("n_neighbors", n_neighbors_, "The size of a neighbourhood, with the cell")
        .at_least(2)
        .at_most(1e6);
    representation_.declare(options);
    options.add("metric", metric_, "The distance").one_of({"euclidean", "cosine"});
    options
        .add("search", search_,
             fmt::format("auto is exact up to {} cells and approximate above, with a recall of "
                         "about 0.99",
                         with_commas(Search::kMostForExact)))
        .one_of({"auto", "exact", "approximate"});
    options.add("random_state", random_state_, "The seed of the approximate search");
    options.add("key_added", key_added_,
                "The key in uns in place of neighbors, and a prefix for the two in obsp");
    options
        .add("transformer", transformer_,
             "scanpy's way to set search: sklearn is exact, and pynndescent approximate")
        .one_of({"sklearn", "pynndescent"});
    options.add("method", method_, "How distances become connectivities").one_of({"umap"});
    options.add("knn", knn_, "Accepted for scanpy's sake: it must be true");
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    const auto is_given = [&](const char* option) {
      return node.find(option) != nullptr && node.find(option)->kind != ConfigNode::Kind::null;
    };
    has_use_rep_ = is_given("use_rep");
    has_n_pcs_ = is_given("n_pcs");
    if (!knn_) {
      mistakes.add(node.place_of("knn"),
                   "neighbors: knn: false asks for a graph of all pairs, which isn't offered; "
                   "leave it out");
    }
    if (!transformer_) return;
    const std::string implied = *transformer_ == "sklearn" ? "exact" : "approximate";
    if (search_ != "auto" && search_ != implied) {
      mistakes.add(node.place_of("transformer"),
                   fmt::format("neighbors: transformer {} means search: {}; give only one of them",
                               *transformer_, implied));
    }
    search_ = implied;
  }

  void plan(Plan& plan) override {
    const Forecast& forecast = plan.forecast;
    plan.add([this](Analysis& analysis) { connect(analysis); }, representation_.plan(plan));

    const int64_t k = neighbors_among(forecast.most_cells);
    const auto width = forecast.obsm_widths.find(representation_.key());
    const int64_t dims =
        width == forecast.obsm_widths.end() || has_n_pcs_ ? 1 : width->second.value_or(1);
    const Shape shape{forecast.local_cells, forecast.most_cells, dims, k, forecast.ranks};
    const Memory held{.device = Graph::held_memory(shape.own_cells, k).device};
    plan.works_in(held + search_memory(shape, is_cosine(), false));
    plan.works_in(held + Graph::working_memory(shape.own_cells, shape.all_cells, k, shape.ranks));
    plan.works_on_gpu_in(held + search_memory(shape, is_cosine(), true));

    const std::string distances = obsp_key("distances");
    Product graph{
        .kind = Product::Kind::graph,
        .name = obsp_key("connectivities"),
        .width = 2 * (k - 1),
        .uns = uns_key(),
        .params = {{"n_neighbors", Element::scalar(k)}, "method", "random_state", "metric"}};
    if (has_use_rep_) graph.params.emplace_back("use_rep");
    graph.entry.set("connectivities_key", Element::text(graph.name))
        .set("distances_key", Element::text(distances));
    plan.makes({.kind = Product::Kind::graph, .name = distances, .width = k - 1});
    plan.makes(std::move(graph));
    plan.describe(
        fmt::format("A graph of the {} nearest neighbours by {} distance in {} was found {}, and "
                    "weighted as in "
                    "UMAP (McInnes et al. 2018).",
                    n_neighbors_, is_cosine() ? "cosine" : "Euclidean", representation_.key(),
                    how_found(forecast.most_cells)));
  }

 private:
  void connect(Analysis& analysis) const {
    const int64_t cells = analysis.count_cells(analysis.view);
    if (cells < 2) {
      throw UserError(
          "neighbors: a graph takes at least 2 cells, and {} is left; loosen the filters", cells);
    }
    const int64_t k = neighbors_among(cells);
    if (k != n_neighbors_) {
      log::warn("neighbors: n_neighbors is {}, but there are only {} cells, so {} is used",
                n_neighbors_, cells, k);
    }
    const auto coordinates = representation_.load(analysis, "neighbors");
    const Shape shape{count_kept(*analysis.view.cells()), cells, coordinates.dims, k,
                      analysis.ranks.size()};
    const int64_t first = analysis.ranks.sum_before(shape.own_cells);

    Stopwatch stopwatch;
    const Grid grid(analysis.backend, analysis.threads);
    const auto held = analysis.store.reserve(Graph::held_memory(shape.own_cells, k), "neighbors");
    Graph graph(grid, {first, first + shape.own_cells}, cells, static_cast<int32_t>(k),
                is_cosine());
    find(analysis, grid, coordinates.values, shape, graph);
    const double searching = stopwatch.lap();

    const auto room = analysis.store.reserve(
        Graph::working_memory(shape.own_cells, cells, k, shape.ranks), "neighbors' connectivities");
    analysis.obsp.set(obsp_key("distances"), {graph.distances()});
    analysis.obsp.set(obsp_key("connectivities"), {graph.connectivities(analysis.ranks)});
    Mapping& params = analysis.params(uns_key()).set("n_neighbors", Element::scalar(k));
    if (has_n_pcs_) params.set("n_pcs", Element::scalar(shape.dims));
    log::debug("neighbors: the search took {:.3f} s and the connectivities {:.3f} s", searching,
               stopwatch.seconds());
  }

  void find(Analysis& analysis, const Grid& grid, std::span<const float> coordinates,
            const Shape& shape, Graph& graph) const {
    const bool has_device = analysis.backend.has_device();
    const auto least = analysis.store.reserve(
        search_memory(shape, is_cosine(), has_device),
        fmt::format("neighbors' search among {} cells", with_commas(shape.all_cells)));
    const int64_t batch_bytes =
        Search::more_for_batches(shape.own_cells, shape.k, analysis.store.capacity(), has_device);
    const auto more = analysis.store.reserve({.device = batch_bytes}, "neighbors' batches");

    const AllPoints points(coordinates, static_cast<int32_t>(shape.dims), is_cosine(),
                           analysis.ranks, analysis.threads, "neighbors");
    const bool exact = is_exact(shape.all_cells);
    const Search search(
        grid, analysis.ranks, points,
        {static_cast<int32_t>(shape.k), exact, static_cast<uint64_t>(random_state_), batch_bytes});
    if (const auto& probing = search.probing()) {
      log::info("neighbors: searching {} of {} lists for each cell; recall {:.4f} on {} cells",
                probing->probes, probing->lists, probing->recall, with_commas(probing->sample));
    } else if (!exact) {
      log::info("neighbors: these cells' neighbours lie in most of the lists; searching exactly");
    }
    Progress progress("neighbors", shape.own_cells, "cells");
    search.run([&](const Batch& batch) { graph.record(batch); }, &progress);
  }

  std::string how_found(int64_t most_cells) const {
    if (is_exact(most_cells)) return "exactly";
    if (search_ != "auto") return "approximately, with an inverted file";
    return fmt::format("with an inverted file (exactly for up to {} cells)",
                       with_commas(Search::kMostForExact));
  }

  bool is_cosine() const { return metric_ == "cosine"; }
  bool is_exact(int64_t cells) const {
    return search_ == "auto" ? cells <= Search::kMostForExact : search_ == "exact";
  }
  int64_t neighbors_among(int64_t cells) const {
    return n_neighbors_ > cells ? 1 + cells / 2 : n_neighbors_;
  }
  std::string uns_key() const { return key_added_.value_or("neighbors"); }
  std::string obsp_key(const std::string& name) const {
    return key_added_ ? *key_added_ + "_" + name : name;
  }

  int64_t n_neighbors_ = 15;
  Representation representation_;
  std::string metric_ = "euclidean";
  std::string search_ = "auto";
  int64_t random_state_ = 0;
  std::optional<std::string> key_added_;
  // scanpy records these two only if they were given.
  bool has_use_rep_ = false, has_n_pcs_ = false;
  std::optional<std::string> transformer_;
  std::string method_ = "umap";
  bool knn_ = true;
};

}  // namespace
}  // namespace neighbors

std::unique_ptr<Stage> make_neighbors() {
  return std::make_unique<neighbors::Neighbors>();
}

}  // namespace scpipe
