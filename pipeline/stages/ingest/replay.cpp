#include "pipeline/stages/ingest/replay.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/methods/gene_moments.hpp"

namespace scpipe::ingest {
namespace {

using Kind = model::Operation::Kind;

}  // namespace

std::vector<int32_t> places_by_gene(const model::GeneChoice& genes, const Analysis& analysis) {
  std::vector<int32_t> places(analysis.all_genes(), -1);
  const std::vector<int32_t> found = genes.places_in(*analysis.fits.gene_names());
  for (int32_t place = 0; place < std::ssize(found); ++place) {
    if (found[place] >= 0) places[found[place]] = place;
  }
  return places;
}

View with_placed_genes(const View& view, const std::vector<int32_t>& places) {
  return view.where_gene(mapped(places, [](int32_t place) { return uint8_t{place >= 0}; }));
}

bool Replay::may_take_a_pass(const model::LinearMap& map) {
  return contains(mapped(map.recipe.operations, &model::Operation::kind), Kind::regress_groups);
}

double Replay::plan(const model::LinearMap& map, const model::GeneNames& query, double least_share,
                    const std::string& reference, Plan& plan) {
  const model::Recipe& recipe = map.recipe;
  if (!recipe.fault.empty()) {
    throw UserError("the steps of {} can't be repeated, since {}; make it again from its counts",
                    reference, recipe.fault);
  }
  const auto unmeasured = plan.forecast.var.find(kUnmeasuredColumn);
  const auto is_there = [&](int32_t gene) {
    return gene >= 0 &&
           !(unmeasured && unmeasured->is_boolean() && unmeasured->values.number(gene) != 0);
  };
  const std::vector<int32_t> places = recipe.genes.places_in(query);
  const int64_t found = std::ranges::count_if(places, is_there);
  const double share = static_cast<double>(found) / static_cast<double>(places.size());
  if (share < least_share || found == 0) {
    const size_t lacking = std::ranges::find_if_not(places, is_there) - places.begin();
    throw UserError(
        "the input has only {} of the {} genes that {} was fitted on. It lacks '{}', and has names "
        "like '{}'. If it is of another species, rename its genes to their orthologues; if it "
        "measured fewer genes, fit the reference on those, or lower min_gene_share",
        with_commas(found), with_commas(std::ssize(places)), reference, recipe.genes.name(lacking),
        query.names.empty() ? "" : query.names[query.names.size() / 2]);
  }
  for (const model::Operation& operation : recipe.operations) {
    for (const std::string& key : operation.keys) {
      const auto column = plan.need_obs("reference", key);
      if (column && operation.kind == Kind::regress && column->kind != Column::Kind::numeric)
        throw UserError("{} regressed out '{}', which must then be numbers", reference, key);
    }
    if (operation.kind != Kind::normalize_total) continue;
    const int64_t counted = std::ranges::count_if(operation.counted.places_in(query), is_there);
    if (2 * counted >= std::ssize(operation.counted.rows) || counted > 2 * found) continue;
    throw UserError(
        "the cells' totals in {} are over {} genes, and the input has only {} of them; give it "
        "with all its genes, not with the variable ones alone",
        reference, with_commas(std::ssize(operation.counted.rows)), with_commas(counted));
  }
  plan.holds_for_each_cell<double>(std::ranges::count_if(recipe.operations, [](const auto& each) {
    return each.kind == Kind::normalize_total || each.kind >= Kind::regress;
  }));
  return share;
}

Replay::Replay(const model::LinearMap& map, const View& counts, Analysis& analysis) : map_(map) {
  const std::vector<int32_t> places = places_by_gene(map.recipe.genes, analysis);
  values_ = with_placed_genes(counts, places);
  place_of_column_ = mapped(values_.genes()->gene_of, [&](int32_t gene) { return places[gene]; });
  for (const model::Operation& operation : map.recipe.operations)
    apply(operation, counts, analysis);

  const View::Split split = values_.without_background();
  views_.push_back(split.rest);
  std::vector<double> weights, shift = map.offsets;
  for (size_t column = 0; column < place_of_column_.size(); ++column) {
    const size_t place = place_of_column_[column];
    const auto row = std::span(map.weights).subspan(place * shift.size(), shift.size());
    weights.insert(weights.end(), row.begin(), row.end());
    add_scaled(shift, split.background[column] - map.means[place], row);
  }
  weights_ = analysis.backend.upload(weights);
  shift_ = analysis.backend.upload(shift);
}

std::vector<double> Replay::by_column(std::span<const double> by_gene) const {
  return mapped(place_of_column_, [&](int32_t place) { return by_gene[place]; });
}

void Replay::apply(const model::Operation& operation, const View& counts, Analysis& analysis) {
  const std::vector<double>& constants = operation.constants;
  const auto for_each_cell = [&] {
    return std::make_shared<std::vector<double>>(analysis.local_cells());
  };
  switch (operation.kind) {
    case Kind::normalize_total:
      views_.push_back(with_placed_genes(counts, places_by_gene(operation.counted, analysis))
                           .with_values_of(values_));
      values_ = values_.divide_by_cell(totals_.emplace_back(for_each_cell(), constants[0]).first);
      return;
    case Kind::log1p:
      values_ = values_.log1p(constants[0]);
      return;
    case Kind::subtract:
      values_ = values_.subtract_gene(by_column(operation.by_gene));
      return;
    case Kind::divide:
      values_ = values_.divide_by_gene(by_column(operation.by_gene));
      return;
    case Kind::clip:
      values_ = values_.clip(constants[0], constants[1]);
      return;
    case Kind::regress:
      keys_.push_back({&operation, {}, for_each_cell()});
      for (const std::string& key : operation.keys)
        keys_.back().columns.push_back(analysis.obs.find(key));
      values_ = values_.subtract_product(keys_.back().line, by_column(operation.by_gene));
      return;
    case Kind::regress_groups:
      return subtract_levels(operation, analysis);
  }
}

// A level that the reference never saw, such as a new batch, loses its own means.
void Replay::subtract_levels(const model::Operation& operation, Analysis& analysis) {
  const Groups groups = Groups::by(*analysis.obs.find(operation.keys[0]), analysis.ranks);
  const auto is_known = [&](const std::string& name) { return contains(operation.levels, name); };
  const int64_t table = groups.count() * analysis.all_genes() * int64_t{sizeof(double)};
  room_ = analysis.store.reserve({2 * table, table}, "ingest's means of " + operation.keys[0]);
  for (size_t cell = 0; cell < groups.of_cell.size(); ++cell) {
    if ((*values_.cells())[cell] != 0 && groups.of_cell[cell] == groups.count() - 1) ++without_key_;
  }
  std::vector<Moments> own;
  if (!std::ranges::all_of(groups.names, is_known)) {
    GeneMoments moments(analysis, values_, &groups);
    std::vector<BoundView> bound;
    bound.reserve(views_.size() + 1);
    for (const View& view : views_) bound.emplace_back(view, analysis.backend);
    bound.emplace_back(moments.view(), analysis.backend);
    const View all = values_.with_genes(std::make_shared<GeneSet>(Mask(analysis.all_genes(), 1)));
    analysis.store.for_each_block(Pass::of(all), [&](Visit& visit) {
      fill_cells(visit, bound);
      moments.visit(visit, bound.back());
    });
    own = moments.reduce(analysis.ranks);
  }
  const size_t genes = map_.means.size();
  std::vector<double> means;
  for (size_t group = 0; group < groups.names.size(); ++group) {
    const size_t level =
        std::ranges::find(operation.levels, groups.names[group]) - operation.levels.begin();
    for (size_t column = 0; column < place_of_column_.size(); ++column) {
      if (level < operation.levels.size()) {
        means.push_back(operation.by_gene[level * genes + place_of_column_[column]]);
      } else {
        means.push_back(own[group].cells == 0 ? 0 : own[group].mean(column));
      }
    }
  }
  means.resize(groups.count() * place_of_column_.size());
  values_ = values_.subtract_group(
      means, std::make_shared<std::vector<double>>(groups.of_cell.begin(), groups.of_cell.end()));
}

void Replay::fill_cells(Visit& visit, std::span<const BoundView> views) {
  for (size_t i = 0; i < totals_.size(); ++i) {
    const auto& [divisors, total] = totals_[i];
    const auto sums = visit.lane().cell_sums(visit.rows(views[i]));
    for (size_t slot = 0; slot < sums.size(); ++slot)
      (*divisors)[visit.cell(slot)] = sums[slot].total / total;
  }
  for (const Key& key : keys_) {
    for (int64_t cell = visit.cells().begin; cell < visit.cells().end; ++cell) {
      if ((*values_.cells())[cell] == 0) continue;
      double value = key.fit->constants[0];
      for (size_t term = 0; term < key.columns.size(); ++term) {
        const Column& column = *key.columns[term];
        value += key.fit->constants[term + 1] *
                 (column.is_missing(cell) ? NAN : column.values.number(cell));
      }
      if (!std::isfinite(value)) ++without_key_;
      (*key.line)[cell] = std::isfinite(value) ? value : 0;
    }
  }
}

std::span<const float> Replay::visit(Visit& visit, std::span<const BoundView> views) {
  fill_cells(visit, views);
  return visit.lane().project(visit.rows(views.back()), weights_.as<double>(), map_.width(),
                              shift_.as<double>());
}

void Replay::finish(Communicator& ranks) const {
  if (ranks.sum(without_key_) == 0) return;
  std::vector<std::string> names;
  for (const model::Operation& operation : map_.recipe.operations) {
    for (const std::string& key : operation.keys) {
      if (!contains(names, key)) names.push_back(key);
    }
  }
  throw UserError(
      "ingest: the reference regressed out '{}', and some cells have no finite value there; fill "
      "it in, or first drop them with filter_cells",
      fmt::join(names, "' and '"));
}

}  // namespace scpipe::ingest
