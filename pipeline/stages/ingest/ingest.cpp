#include <fmt/ranges.h>

#include <deque>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/stages/ingest/mapping.hpp"
#include "pipeline/stages/ingest/replay.hpp"
#include "pipeline/stages/ingest/symphony.hpp"

namespace scpipe {
namespace ingest {
namespace {

// The likeliest class of each row of log-odds, and its probability.
void classify(std::span<const float> odds, int64_t first, Prediction& to) {
  const size_t classes = to.names.size();
  for (int64_t cell = first; !odds.empty(); ++cell, odds = odds.subspan(classes)) {
    const auto own = odds.first(classes);
    const auto best = std::ranges::max_element(own);
    float total = 0;
    for (const float each : own) total += std::exp(each - *best);
    to.labels[cell] = static_cast<int32_t>(best - own.begin());
    to.values[cell] = 1 / total;
  }
}

class MapCells final : public Step {
 public:
  explicit MapCells(const Task& task) : task_(task) {}

  std::vector<View> prepare(Analysis& analysis) override {
    // Also the genes that a filter has dropped: the reference's totals may have them.
    Mask genes(analysis.all_genes(), 1);
    for (size_t gene = 0; gene < analysis.only_in_raw.size() && !task_.counts.has_raw_genes; ++gene)
      genes[gene] ^= analysis.only_in_raw[gene];
    const View counts = analysis.measured(
        analysis.view_of(task_.counts).with_genes(std::make_shared<GeneSet>(genes)));
    const model::Model& fitted = task_.reference.model();
    for (const std::string& key : task_.projections)
      replays_.emplace_back(fitted.projections.at(key).map, counts, analysis);
    for (const std::string& key : task_.classified)
      replays_.emplace_back(fitted.classifiers.at(key).map, counts, analysis);

    kept_before_ = kept_before_blocks(analysis.store.blocks(), *counts.cells());
    const int64_t cells = kept_before_.back();
    for (const std::string& key : task_.projections) {
      projected_.embeddings[key] = Array::zeros(
          DType::f32, {cells, fitted.projections.at(key).map.width()}, analysis.threads);
    }
    for (const std::string& key : task_.classified) {
      projected_.predictions[key] = {fitted.classifiers.at(key).classes,
                                     std::vector<int32_t>(cells), std::vector<float>(cells)};
    }
    std::vector<View> views;
    for (const Replay& replay : replays_)
      views.insert(views.end(), replay.views().begin(), replay.views().end());
    if (task_.looks_for_new_types())
      views.push_back(
          sample_.emplace(comparable_genes(counts, fitted.gene_means, analysis), analysis).view());
    counts_ = counts;
    return views;
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    const int64_t first = kept_before_[visit.index()];
    auto replay = replays_.begin();
    const auto next = [&] {
      const auto own = views.first(replay->views().size());
      views = views.subspan(own.size());
      return replay++->visit(visit, own);
    };
    for (const std::string& key : task_.projections) {
      Array& to = projected_.embeddings.at(key);
      std::ranges::copy(next(), to.as<float>().begin() + first * to.shape[1]);
    }
    for (const std::string& key : task_.classified)
      classify(next(), first, projected_.predictions.at(key));
    if (sample_) sample_->visit(visit, views.back());
  }

  void finish(Analysis& analysis) override {
    for (const Replay& replay : replays_) replay.finish(analysis.ranks);
    replays_.clear();
    if (sample_) {
      const model::Model& fitted = task_.reference.model();
      const std::string& key = task_.basis->basis;
      projected_.new_types =
          find_new_types(*sample_, counts_, fitted.gene_means, fitted.projections.at(key).map,
                         projected_.embeddings.at(key), analysis);
      sample_.reset();
    }
    map_onto_reference(task_, std::move(projected_), analysis);
  }

 private:
  const Task& task_;
  View counts_;
  std::deque<Replay> replays_;
  std::optional<CellSample> sample_;
  std::vector<int64_t> kept_before_;
  Projected projected_;
};

class Ingest final : public Stage {
 public:
  void declare(Options& options) override {
    options
        .add("reference", settings_.reference, "An earlier output, or a glob for the files of one")
        .required();
    options.add("obs", settings_.obs, "The reference's columns to predict")
        .by_default("its clusterings, and the columns that it has a classifier for");
    options.add("batch_key", settings_.batch_key, "The obs columns that name each cell's batch")
        .by_default("the keys of the reference's Harmony, where obs has them; else one batch");
    options.add("use_rep", settings_.use_rep, "The reference's embedding to find neighbours in")
        .by_default("that of its own neighbours");
    options.add("n_neighbors", settings_.n_neighbors, "How many of the reference's cells vote")
        .at_least(2)
        .at_most(200);
    options
        .add("max_distance", settings_.max_distance,
             "A cell with a higher mapping_distance is unknown")
        .above(0)
        .by_default(
            "from the spread of the query's own; clusters with foreign markers are unknown too");
    options
        .add("min_gene_share", settings_.min_gene_share,
             "Stop if the input has a lower share of the genes that the reference was fitted on")
        .at_least(0)
        .at_most(1);
    options.add("prefix", settings_.prefix, "What the names of all new columns start with")
        .by_default("predicted_, and nothing for mapping_distance");
  }

  void check(const ConfigNode& node, Mistakes& /*mistakes*/) override {
    has_obs_ = node.find("obs") != nullptr;
    has_batch_key_ = node.find("batch_key") != nullptr;
    std::vector<std::string> distinct;
    for (const std::string& name : settings_.obs) {
      if (!contains(distinct, name)) distinct.push_back(name);
    }
    settings_.obs = std::move(distinct);
  }

  std::vector<std::filesystem::path> inputs() const override {
    return settings_.reference.empty() ? std::vector<std::filesystem::path>()
                                       : Reference::files_of(settings_.reference);
  }

  Droplets droplets() const override { return Droplets::takes_for_cells; }

  void plan(Plan& plan) override {
    try {
      Task& task = task_.emplace(Task{settings_, Reference(settings_.reference)});
      task.counts = plan.values.counts("", Genes::of_cell);
      choose_basis(task, plan);
      choose_columns(task, plan);
      const bool takes_a_pass = check_fits(task, plan);
      plan.add(std::make_unique<MapCells>(task), {.visits = Schedule::Visits::matrix,
                                                  .starts_pass = true,
                                                  .ends_pass = true,
                                                  .iterates = takes_a_pass});
      declare_products(task, plan);
      plan_memory(task, plan);
      describe(task, plan);
    } catch (const UserError& error) {
      plan.mistake("reference", error.what());
    }
  }

 private:
  void choose_basis(Task& task, Plan& plan) {
    const Reference& reference = task.reference;
    auto [key, dims] = reference.graph_basis();
    if (settings_.use_rep && *settings_.use_rep != key) key = *settings_.use_rep, dims.reset();
    task.basis = reference.embedding(key);
    if (task.basis == nullptr && settings_.use_rep) {
      plan.mistake(
          "use_rep",
          fmt::format("{} has no fit for '{}'; {}", reference.name(), key,
                      suggest(key, mapped(reference.embeddings(), &Reference::Embedding::key))));
    }
    if (task.basis == nullptr) return;
    if (reference.cells() < 2)
      throw UserError("{} has one cell; choose another reference", reference.name());
    const int64_t width = reference.model().projections.at(task.basis->basis).map.width();
    task.dims = static_cast<int32_t>(std::min(width, dims.value_or(width)));
    task.maps = reference.maps();
    settings_.use_rep = key;
    if (!has_batch_key_ && task.basis->correction != nullptr) {
      settings_.batch_key = task.basis->correction->keys;
      std::erase_if(settings_.batch_key, [&](auto& name) { return !plan.forecast.obs.find(name); });
    }
    for (const std::string& name : settings_.batch_key) {
      need_labels(plan, "batch_key", name);
      plan.hints.sample_columns.push_back(name);
    }
  }

  void choose_columns(Task& task, Plan& plan) {
    const Reference& reference = task.reference;
    if (!has_obs_) settings_.obs = reference.usual_labels();
    std::erase_if(settings_.obs, [&](const std::string& name) {
      if (!reference.obs_schema().find(name)) {
        plan.mistake("obs", fmt::format("{} has no column '{}'; {}", reference.name(), name,
                                        suggest(name, reference.obs_schema().names())));
      } else if (reference.model().classifiers.contains(name)) {
        task.classified.push_back(name);
      } else if (task.basis == nullptr) {
        plan.mistake("obs", fmt::format("{} has no classifier for '{}', and no pca to find "
                                        "neighbours in; add either to its config",
                                        reference.name(), name));
      }
      return !reference.obs_schema().find(name);
    });
    for (const Reference::Embedding& each : reference.embeddings()) {
      if (!contains(task.projections, each.basis)) task.projections.push_back(each.basis);
    }
  }

  // Returns whether one of them may take a pass of its own.
  bool check_fits(Task& task, Plan& plan) const {
    const model::Model& fitted = task.reference.model();
    auto maps =
        mapped(task.projections, [&](auto& key) { return &fitted.projections.at(key).map; });
    for (const std::string& key : task.classified) maps.push_back(&fitted.classifiers.at(key).map);
    const model::GeneNames genes = model::GeneNames::of(plan.forecast.var);
    for (const model::LinearMap* map : maps) {
      task.gene_share = std::min(
          task.gene_share,
          Replay::plan(*map, genes, settings_.min_gene_share, task.reference.name(), plan));
      const auto bytes = static_cast<int64_t>(map->weights.size() * sizeof(double));
      plan.holds({.host = 3 * bytes, .device = bytes});
    }
    if (task.gene_share < 1) {
      log::info("ingest: the input has {:.1f}% of the reference's genes; the rest count as average",
                100 * task.gene_share);
    }
    return std::ranges::any_of(maps, [](auto* map) { return Replay::may_take_a_pass(*map); });
  }

  void declare_products(const Task& task, Plan& plan) const {
    const Reference& reference = task.reference;
    const auto make_column = [&](Product column) {
      if (plan.forecast.obs.find(column.name)) {
        plan.mistake("prefix", fmt::format("obs has a '{}' already; give the new columns another "
                                           "prefix, such as atlas_",
                                           column.name));
      }
      plan.makes(std::move(column));
    };
    for (const std::string& name : settings_.obs) {
      Product column{.name = settings_.predicted(name), .like = column_of(DType::f32)};
      if (!is_measurement(*reference.obs_schema().find(name))) {
        make_column({.name = settings_.confidence(name), .like = column.like});
        column.kind = Product::Kind::clusters;
        column.like = Column::categorical(Array::zeros(DType::i32, {0}), Column::of_text({}));
        // Labels mean the same in every query.
        column.fit = fingerprint_of(reference.run() + name);
      }
      make_column(std::move(column));
    }
    if (task.basis != nullptr)
      make_column({.name = settings_.distance_key(), .like = column_of(DType::f32)});
    for (const Reference::Embedding& each : reference.embeddings()) {
      const bool corrects = each.correction != nullptr && each.key != each.basis;
      if (corrects) plan.depends_on("obsm/" + each.basis);
      plan.makes({.kind = Product::Kind::embedding,
                  .name = each.key,
                  .width = reference.model().projections.at(each.basis).map.width(),
                  .corrects = corrects ? "obsm/" + each.basis : "",
                  .fit = each.fingerprint});
    }
    if (task.basis != nullptr) plan.depends_on("obsm/" + task.basis->key);
    for (const Reference::Map& map : task.maps)
      plan.makes({.kind = Product::Kind::embedding,
                  .name = map.key,
                  .width = map.dims,
                  .fit = map.fingerprint});
    plan.makes({.kind = Product::Kind::uns,
                .uns = settings_.uns_key(),
                .params = {"reference", "use_rep", "n_neighbors"}});
  }

  void plan_memory(const Task& task, Plan& plan) const {
    constexpr int64_t kUsualClusters = 100, kUsualBatches = 16, kLeastCells = 1024;
    const int64_t columns = std::ssize(settings_.obs);
    plan.holds_for_each_cell<float>(6 + 2 * columns);
    if (task.basis == nullptr) return;
    if (task.looks_for_new_types()) plan.works_in(CellSample::memory(plan.input));
    if (task.basis->key == task.basis->basis) plan.holds_for_each_cell<float>(task.dims);
    const int64_t cells = task.reference.cells();
    const Memory copy{.host =
                          4 * cells * (task.dims + 2 + 4 * columns + 3 * std::ssize(task.maps))};
    plan.works_in(copy + Nearby::least_memory(cells, task.dims, settings_.n_neighbors, false));
    plan.works_on_gpu_in(copy +
                         Nearby::least_memory(cells, task.dims, settings_.n_neighbors, true));
    plan.works_in(copy + correction_memory(kLeastCells, task.dims, kUsualClusters, kUsualBatches));
  }

  void describe(const Task& task, Plan& plan) const {
    std::string text = fmt::format(
        "The counts were taken through the steps that were fitted on the reference {} ({} cells).",
        settings_.reference.filename().string(), with_commas(task.reference.cells()));
    if (task.basis != nullptr) {
      text += fmt::format(" {} was corrected against it with Symphony (Kang et al. 2021).",
                          settings_.batch_key.empty()
                              ? std::string("The query")
                              : fmt::format("Each {}", fmt::join(settings_.batch_key, " and ")));
    }
    for (const std::string& name : settings_.obs) {
      std::string how = fmt::format("the {} nearest reference cells", settings_.n_neighbors);
      if (task.reference.centres_of(name)) how = "the nearest k-means centre";
      if (contains(task.classified, name)) how = "the reference's logistic regression";
      text += fmt::format(" {} was predicted from {}.", name, how);
    }
    plan.describe(std::move(text));
  }

  Settings settings_;
  bool has_obs_ = false, has_batch_key_ = false;
  std::optional<Task> task_;
};

}  // namespace
}  // namespace ingest

std::unique_ptr<Stage> make_ingest() {
  return std::make_unique<ingest::Ingest>();
}

}  // namespace scpipe
