#include "pipeline/stages/rank_genes_groups/findings.hpp"

#include <algorithm>
#include <cmath>

#include "core/log.hpp"
#include "core/parallel.hpp"

namespace scpipe::markers {
namespace {

constexpr size_t kNamedForAGroup = 50;

// Keys in ascending order, each with its column. Ties go by column.
template <typename Key>
std::vector<std::pair<double, int32_t>> lowest(std::span<const Evidence> genes, size_t count,
                                               const Key& key) {
  std::vector<std::pair<double, int32_t>> order(genes.size());
  for (size_t column = 0; column < genes.size(); ++column) {
    order[column] = {key(genes[column]), static_cast<int32_t>(column)};
  }
  std::nth_element(order.begin(), order.begin() + static_cast<ptrdiff_t>(count), order.end());
  order.resize(count);
  std::ranges::sort(order);
  return order;
}

std::vector<double> adjusted_p_values(std::span<const Evidence> genes, const std::string& method) {
  const auto tests = static_cast<double>(genes.size());
  std::vector<double> adjusted(genes.size());
  if (method == "bonferroni") {
    std::transform(genes.begin(), genes.end(), adjusted.begin(),
                   [&](const Evidence& gene) { return std::min(gene.p_value * tests, 1.0); });
    return adjusted;
  }
  const auto order = lowest(genes, genes.size(), [](const Evidence& gene) { return gene.p_value; });
  double least = 1;
  for (size_t rank = order.size(); rank > 0; --rank) {
    const auto [p_value, column] = order[rank - 1];
    least = std::min(least, p_value * (tests / static_cast<double>(rank)));
    adjusted[column] = least;
  }
  return adjusted;
}

}  // namespace

struct Findings::Marker {
  int32_t gene;
  float score, log_fold_change;
  double p_value, adjusted_p_value;
};

Memory Findings::memory(const Settings& settings, int64_t groups, int64_t columns, int ranks) {
  constexpr int64_t kListedBytes = 2 * sizeof(Marker) + 16;  // as gathered, and in the tables
  const int64_t listed = std::min(columns, settings.n_genes.value_or(columns));
  const int64_t evidence = divide_up<int64_t>(groups, ranks) * columns * int64_t{sizeof(Evidence)};
  const int64_t shares = settings.pts ? 2 * groups * columns * int64_t{sizeof(double)} : 0;
  return {.host = shares + std::max(evidence + groups * listed * int64_t{sizeof(Marker)},
                                    groups * listed * kListedBytes)};
}

Findings::Findings(Analysis& analysis, const Settings& settings, const Contrast& contrast)
    : analysis_(analysis),
      settings_(settings),
      contrast_(contrast),
      columns_(contrast.view.columns()),
      listed_(std::min<size_t>(columns_, settings.n_genes.value_or(columns_))) {
  const Communicator& ranks = analysis.ranks;
  const int64_t tested = std::ssize(contrast.tested);
  room_ = analysis.store.reserve(
      memory(settings, tested, contrast.view.columns(), ranks.size()),
      fmt::format("rank_genes_groups on {} groups (n_genes, groups and mask_var would shrink it)",
                  with_commas(tested)));
  own_groups_.assign(contrast.tested.begin() + tested * ranks.rank() / ranks.size(),
                     contrast.tested.begin() + tested * (ranks.rank() + 1) / ranks.size());
  evidence_.resize(own_groups_.size() * columns_);
  if (!settings.pts) return;
  in_group_.assign(contrast.names.size(), Array::zeros(DType::f64, {contrast.view.columns()}));
  if (!settings.has_reference()) in_rest_ = in_group_;
}

void Findings::set_shares(int32_t group, int32_t column, double in_group, double in_rest) {
  in_group_[group].as<double>()[column] = in_group;
  if (!in_rest_.empty()) in_rest_[group].as<double>()[column] = in_rest;
}

std::vector<Findings::Marker> Findings::rank_own_groups() {
  const std::vector<Evidence> evidence = std::move(evidence_);
  std::vector<Marker> markers(own_groups_.size() * listed_);
  parallel_for(own_groups_.size(), analysis_.threads, [&](size_t own, int) {
    const auto genes = std::span(evidence).subspan(own * columns_, columns_);
    const std::vector<double> adjusted = adjusted_p_values(genes, settings_.corr_method);
    Marker* next = &markers[own * listed_];
    for (const auto& [key, column] : lowest(genes, listed_, [&](const Evidence& gene) {
           return settings_.rankby_abs ? -std::abs(gene.score) : -gene.score;
         })) {
      const Evidence& gene = genes[column];
      *next++ = {contrast_.view.genes()->gene_of[column], static_cast<float>(gene.score),
                 gene.log_fold_change, gene.p_value, adjusted[column]};
    }
  });
  return markers;
}

Table Findings::shares_table(std::vector<Array> shares) const {
  Table table{.index_name = analysis_.var.index_name, .index = analysis_.var.index};
  table.index.keep_rows(contrast_.view.genes()->mask());
  for (size_t group = 0; group < shares.size(); ++group) {
    table.columns.push_back({contrast_.names[group],
                             std::make_shared<Column>(Column::numeric(std::move(shares[group])))});
  }
  return table;
}

void Findings::publish() {
  std::vector<Marker> markers = rank_own_groups();
  if (analysis_.ranks.size() > 1) markers = analysis_.ranks.all_gather(std::exchange(markers, {}));
  const auto of_group = [&](size_t place) {
    return std::span(markers).subspan(place * listed_, listed_);
  };
  const auto records = [&](const auto& make_column) {
    Records all;
    all.fields.columns.resize(contrast_.tested.size());
    parallel_for(contrast_.tested.size(), analysis_.threads, [&](size_t place, int) {
      all.fields.columns[place] = {contrast_.names[contrast_.tested[place]],
                                   std::make_shared<Column>(make_column(of_group(place)))};
    });
    return Element{std::move(all)};
  };
  const auto numbers = [&]<typename T>(T Marker::*field) {
    return records([&](std::span<const Marker> ranked) {
      std::vector<T> values(ranked.size());
      for (size_t i = 0; i < ranked.size(); ++i) values[i] = ranked[i].*field;
      return Column::numeric(Array::of(values));
    });
  };
  const auto names = [&](std::span<const Marker> ranked) {
    Strings genes;
    for (const Marker& marker : ranked) genes.push_back(analysis_.var.index[marker.gene]);
    return Column::of_text(std::move(genes));
  };

  analysis_.named_genes.resize(analysis_.all_genes());
  for (size_t place = 0; place < contrast_.tested.size(); ++place) {
    for (const Marker& marker : of_group(place).first(std::min(listed_, kNamedForAGroup))) {
      analysis_.named_genes[marker.gene] = 1;
    }
  }

  Mapping& result = analysis_.entry(settings_.key_added);
  if (!in_group_.empty()) result.set("pts", {shares_table(std::move(in_group_))});
  if (!in_rest_.empty()) result.set("pts_rest", {shares_table(std::move(in_rest_))});
  result.set("names", records(names))
      .set("scores", numbers(&Marker::score))
      .set("pvals", numbers(&Marker::p_value))
      .set("pvals_adj", numbers(&Marker::adjusted_p_value))
      .set("logfoldchanges", numbers(&Marker::log_fold_change));
}

}  // namespace scpipe::markers
