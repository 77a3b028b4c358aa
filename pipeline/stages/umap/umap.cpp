#include <cmath>

#include "core/error.hpp"
#include "pipeline/methods/graph/graph_choice.hpp"
#include "pipeline/methods/graph/root_share.hpp"
#include "pipeline/stages/umap/curve.hpp"
#include "pipeline/stages/umap/descent.hpp"
#include "pipeline/stages/umap/spectral.hpp"

namespace scpipe {
namespace umap {
namespace {

struct Settings {
  double min_dist = 0.5;
  double spread = 1;
  int64_t n_components = 2;
  std::optional<int64_t> maxiter;
  double alpha = 1;
  double gamma = 1;
  int64_t negative_sample_rate = 5;
  std::string init_pos = "spectral";
  int64_t random_state = 0;
  std::optional<double> a, b;
  std::string method = "umap";
  std::optional<std::string> key_added;
  graph::GraphChoice graph{"umap"};

  std::string start_key;  // in obsm, if it starts from there

  std::string obsm_key() const { return key_added.value_or("X_umap"); }
  std::string uns_key() const { return key_added.value_or("umap"); }
};

std::string too_narrow(const Settings& settings, int64_t width) {
  return fmt::format("n_components is {}, but {} has only {} columns to start from",
                     settings.n_components, settings.start_key, width);
}

class Embed final : public Step {
 public:
  explicit Embed(const Settings& settings)
      : settings_(settings), dims_(static_cast<int>(settings.n_components)) {}

  void finish(Analysis& analysis) override {
    const Grid grid(analysis.backend, analysis.threads);
    const auto gathered = settings_.graph.gather(analysis, grid, true);
    const Curve curve = settings_.a ? Curve{*settings_.a, *settings_.b}
                                    : fit_curve(settings_.min_dist, settings_.spread);
    std::vector<float> positions;
    if (!settings_.start_key.empty()) positions = gather_start(analysis, gathered.graph.nodes());
    if (analysis.ranks.is_root()) {
      positions = lay_out(grid, gathered.graph, std::move(positions), curve);
    }
    const int64_t cells = count_kept(*analysis.view.cells());
    Array map =
        Array::of(graph::scatter_from_root(analysis.ranks, std::move(positions), cells * dims_));
    map.shape = {cells, dims_};
    analysis.obsm.set(settings_.obsm_key(), {std::move(map)});

    analysis.params(settings_.uns_key())
        .set("a", Element::scalar(curve.a))
        .set("b", Element::scalar(curve.b));
  }

 private:
  // Collective. On rank 0, the first columns of the table in obsm.
  std::vector<float> gather_start(Analysis& analysis, size_t all_cells) const {
    const std::string& key = settings_.start_key;
    const auto* table = analysis.obsm.find(key)->get<Array>();
    if (table == nullptr || table->shape.size() != 2) {
      throw UserError("umap: obsm's '{}' is not a dense table of numbers; choose another init_pos",
                      key);
    }
    const int64_t width = table->shape[1];
    if (width < dims_) throw UserError("umap: {}", too_narrow(settings_, width));
    std::vector<float> mine(table->rows() * dims_);
    for (size_t i = 0; i < mine.size(); ++i) {
      mine[i] = static_cast<float>(table->number(i / dims_ * width + i % dims_));
      if (!std::isfinite(mine[i])) {
        throw UserError("umap: obsm's '{}' has a NaN or an infinity; choose another init_pos", key);
      }
    }
    std::vector<float> all(all_cells * dims_);
    graph::send_to_root<float>(analysis.ranks, mine, [&](size_t first, auto values) {
      std::copy(values.begin(), values.end(), all.data() + first);
    });
    return all;
  }

  std::vector<float> lay_out(const Grid& grid, const graph::Graph& graph, std::vector<float> start,
                             const Curve& curve) const {
    const uint64_t key = random_bits(0, settings_.random_state);
    const uint64_t start_key = random_bits(key, 0);
    if (start.empty() && settings_.init_pos == "spectral") {
      start = spectral_positions(grid, graph, dims_, start_key);
    } else if (start.empty()) {
      start.resize(graph.nodes() * dims_);
      for (size_t i = 0; i < start.size(); ++i) {
        start[i] = static_cast<float>(random_uniform(start_key, i));
      }
    }
    return descend(grid, graph, std::move(start),
                   {.dims = dims_,
                    .epochs = settings_.maxiter.value_or(graph.nodes() <= 10'000 ? 500 : 200),
                    .first_step = settings_.alpha,
                    .forces = {static_cast<float>(curve.a), static_cast<float>(curve.b),
                               static_cast<float>(settings_.gamma),
                               static_cast<int32_t>(settings_.negative_sample_rate)},
                    .key = random_bits(key, 1)});
  }

  const Settings& settings_;
  int dims_;
};

class Umap final : public Stage {
 public:
  void declare(Options& options) override {
    // The upper bounds keep the forces within float32.
    options
        .add("min_dist", settings_.min_dist, "How near cells may come; lower gives tighter clumps")
        .at_least(0);
    options.add("spread", settings_.spread, "The scale on which cells stop attracting each other")
        .at_least(0.01)
        .at_most(1000);
    options.add("n_components", settings_.n_components, "The map's dimensions")
        .at_least(1)
        .at_most(graph::kMostLayoutDims);
    options.add("maxiter", settings_.maxiter, "How many epochs; 0 gives the start")
        .at_least(0)
        .at_most(1e9)
        .by_default("500 up to 10,000 cells, else 200");
    options.add("alpha", settings_.alpha, "The learning rate at the start").above(0).at_most(1000);
    options.add("gamma", settings_.gamma, "The weight of repulsion").at_least(0).at_most(1e6);
    options
        .add("negative_sample_rate", settings_.negative_sample_rate,
             "How many random cells repel, each time an edge attracts")
        .at_least(0)
        .at_most(1000);
    options.add("init_pos", settings_.init_pos,
                "The start: spectral, random, pca, or a key in obsm, whose first columns are used");
    options.add("random_state", settings_.random_state, "The seed");
    const char* from_fit = "fitted to min_dist and spread";
    options.add("a", settings_.a, "With b: cells at distance d are alike by 1 / (1 + a d^2b)")
        .above(0)
        .at_most(1e12)
        .by_default(from_fit);
    options.add("b", settings_.b, "See a").above(0).at_most(100).by_default(from_fit);
    options.add("method", settings_.method, "Taken for scanpy's sake; it changes nothing")
        .one_of({"umap", "rapids"});
    options.add("key_added", settings_.key_added, "The key in obsm and uns")
        .by_default("X_umap in obsm, umap in uns");
    settings_.graph.declare(options);
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    if (settings_.a.has_value() != settings_.b.has_value()) {
      mistakes.add(node.place_of(settings_.a ? "a" : "b"),
                   "umap needs both a and b, or neither, to fit them to min_dist and spread");
    } else if (!settings_.a && settings_.min_dist > 2 * settings_.spread) {
      mistakes.add(
          node.place_of("min_dist"),
          fmt::format("umap.min_dist is {}, more than twice the spread of {}; lower it, or "
                      "raise spread",
                      settings_.min_dist, settings_.spread));
    }
  }

  void plan(Plan& plan) override {
    plan_start(plan);
    const int64_t row_bytes = settings_.n_components * static_cast<int64_t>(sizeof(float));
    plan.add(std::make_unique<Embed>(settings_), settings_.graph.plan(plan, 2 * row_bytes));
    Product map{.kind = Product::Kind::embedding,
                .name = settings_.obsm_key(),
                .width = settings_.n_components,
                .uns = settings_.uns_key(),
                .params = {"a", "b"}};
    if (settings_.random_state != 0) map.params.emplace_back("random_state");  // as scanpy does
    plan.makes(std::move(map));
    plan.describe(fmt::format(
        "The neighbour graph was laid out in {} dimensions by UMAP (McInnes et al. 2018), with {}.",
        settings_.n_components,
        settings_.a
            ? fmt::format("a = {} and b = {}", *settings_.a, settings_.b.value_or(0))
            : fmt::format("min_dist {} and spread {}", settings_.min_dist, settings_.spread)));
  }

 private:
  void plan_start(Plan& plan) {
    const std::string& given = settings_.init_pos;
    if (given == "spectral" || given == "random") return;
    const auto& widths = plan.forecast.obsm_widths;
    settings_.start_key = given == "pca" && !widths.contains(given) ? "X_pca" : given;
    plan.reads("init_pos", "obsm/" + settings_.start_key, true);
    const auto found = widths.find(settings_.start_key);
    if (found == widths.end()) {
      std::vector<std::string> known{"spectral", "random"};
      for (const auto& entry : widths) known.push_back(entry.first);
      plan.mistake(
          "init_pos",
          fmt::format("obsm has no '{}' to start from at this point; {}", settings_.start_key,
                      given == "pca" ? "put pca first" : suggest(given, known)));
    } else if (found->second && *found->second < settings_.n_components) {
      plan.mistake("init_pos", too_narrow(settings_, *found->second));
    }
  }

  Settings settings_;
};

}  // namespace
}  // namespace umap

std::unique_ptr<Stage> make_umap() {
  return std::make_unique<umap::Umap>();
}

}  // namespace scpipe
