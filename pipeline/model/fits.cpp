#include "pipeline/model/fits.hpp"

#include <fmt/format.h>

namespace scpipe::model {
namespace {

using Kind = Operation::Kind;

// Collective. The first shard's speaks for all that share its results.
Model earlier_model(const Input& input) {
  const auto first = std::ranges::find_if(
      input.shards(), [](const ShardInfo& shard) { return !shard.cells.empty(); });
  if (first == input.shards().end() || !first->record.exists) return {};
  const Mapping record = input.first_record({kModelKey});
  const auto* stored = find_as<Mapping>(record, {kModelKey});
  if (stored == nullptr) return {};
  Model model = model_in(*stored, first->path.string());
  if (std::ranges::any_of(input.shards(), [&](const ShardInfo& shard) {
        return !shard.cells.empty() && shard.record.run != first->record.run;
      })) {
    model.matrices.clear();
    model.classifiers.clear();
    model.gene_means = {};
  }
  return model;
}

bool is_scaling(const Operation& operation) {
  return operation.kind > Kind::log1p;
}

// Another tool may have worked on the matrix since.
bool leads_to(const Recipe& recipe, const Content& content) {
  if (std::ranges::any_of(recipe.operations, is_scaling)) return content.is_scaled();
  bool is_logged = false, is_alike = true;
  for (const Operation& operation : recipe.operations) {
    const double constant = operation.constants[0];
    if (operation.kind == Kind::log1p) {
      is_logged = true;
      is_alike &= content.is_guess || std::abs(constant * content.log_of_base - 1) < 0.01;
    } else if (content.level > 0 && !content.is_subset) {
      // Genes that were dropped afterwards lower the totals.
      const double leeway = content.is_level_rough ? 3 : 1.01;
      is_alike &= content.level < leeway * constant && constant < leeway * content.level;
    }
  }
  return content.kind == (is_logged ? ValueKind::logged : ValueKind::normalised) &&
         (is_alike || recipe.operations.size() > 2);
}

// Of each table of `all`, which are `length` long.
std::vector<double> at_places(const std::vector<double>& all, size_t length,
                              const std::vector<int32_t>& places) {
  std::vector<double> some;
  for (size_t first = 0; first < all.size(); first += length) {
    for (const int32_t place : places) some.push_back(all[first + place]);
  }
  return some;
}

Recipe cut_to(Recipe recipe, const GeneChoice& genes) {
  const GeneChoice before = std::exchange(recipe.genes, genes);
  if (std::ranges::none_of(recipe.operations, is_scaling)) return recipe;
  std::vector<int32_t> place_of_gene(genes.table->names.size(), -1);
  const std::vector<int32_t> found = before.places_in(*genes.table);
  for (int32_t place = 0; place < std::ssize(found); ++place) {
    if (found[place] >= 0) place_of_gene[found[place]] = place;
  }
  const auto places = mapped(genes.rows, [&](int32_t gene) { return place_of_gene[gene]; });
  if (contains(places, -1))
    return {.genes = genes, .fault = "its input's genes were renamed after they were scaled"};
  for (Operation& operation : recipe.operations)
    operation.by_gene = at_places(operation.by_gene, before.size(), places);
  return recipe;
}

}  // namespace

Fits::Fits(const Input& input, const Table& obs, const Table& var)
    : genes_(std::make_shared<GeneNames>(GeneNames::of(var))) {
  Model earlier = earlier_model(input);
  stored_ = std::move(earlier.matrices);
  projections = std::move(earlier.projections);
  corrections = std::move(earlier.corrections);
  gene_means = std::move(earlier.gene_means);
  for (auto& [key, classifier] : earlier.classifiers)
    add_classifier(key, std::move(classifier), obs);
  const GeneChoice all = genes_of(View(0, std::ssize(var.index)));
  const GeneMap& own = input.genes().widened_places;
  for (const Source& source : input.sources().all) {
    sources_.push_back(
        recipe_of(source, source.has_raw_genes || own.empty() ? all : GeneChoice{genes_, own}));
  }
}

Recipe Fits::recipe_of(const Source& source, const GeneChoice& all) const {
  const Content& content = source.content;
  if (content.kind == ValueKind::counts) return {};
  const auto recorded = stored_.find(source.place);
  if (recorded != stored_.end() && leads_to(recorded->second, content)) return recorded->second;
  const bool has_total = content.level > 0 && !content.is_subset;
  if (content.kind > ValueKind::logged || !(has_total || content.is_uneven)) {
    return {.fault = fmt::format("its input held {}, and the way there from the counts isn't known",
                                 content.text())};
  }
  Recipe recipe;
  if (!content.is_uneven) {
    recipe.operations.push_back(
        {.kind = Kind::normalize_total, .constants = {content.level}, .counted = all});
  }
  if (content.kind == ValueKind::logged)
    recipe.operations.push_back({.kind = Kind::log1p, .constants = {1 / content.log_of_base}});
  return recipe;
}

Recipe Fits::recipe_of(const View& view) const {
  Recipe recipe = cut_to(sources_.at(view.source()), genes_of(view));
  for (const View::Op& op : view.ops()) {
    Operation next;
    if (op.by_cell) {
      next = by_cell_.at(op.by_cell.get());
    } else if (op.maths.kind == OpKind::log1p) {
      next = {Kind::log1p, {op.maths.factor}};
    } else if (op.maths.kind == OpKind::clip) {
      next = {Kind::clip, {op.maths.low, op.maths.high}};
    } else {
      next.kind = op.maths.kind == OpKind::subtract_gene ? Kind::subtract : Kind::divide;
    }
    if (op.by_gene) next.by_gene = at_places(*op.by_gene, genes_->names.size(), recipe.genes.rows);
    // The last table is that of cells without a level, of which there are none.
    if (!next.levels.empty()) next.by_gene.resize(next.levels.size() * recipe.genes.size());
    if (next.kind == Kind::normalize_total && std::ranges::any_of(recipe.operations, is_scaling))
      recipe.fault = "it normalised values that were scaled";
    recipe.operations.push_back(std::move(next));
  }
  return recipe;
}

void Fits::add_classifier(const std::string& key, Classifier classifier, const Table& obs) {
  classifiers_[key] = {std::move(classifier), obs.find(key)};
}

Model Fits::to_write(const std::map<std::string, View>& matrices, bool keeps_raw,
                     const Table& obs) const {
  Model model{.projections = projections, .corrections = corrections, .gene_means = gene_means};
  if (keeps_raw && stored_.contains("raw")) model.matrices["raw"] = stored_.at("raw");
  for (const auto& [key, view] : matrices) {
    Recipe recipe = recipe_of(view);
    model.matrices.erase(key);
    if (!recipe.operations.empty()) model.matrices[key] = std::move(recipe);
  }
  for (const auto& [key, trained] : classifiers_) {
    const auto column = obs.find(key);
    if (column && column == trained.second.lock()) model.classifiers[key] = trained.first;
  }
  return model;
}

}  // namespace scpipe::model
