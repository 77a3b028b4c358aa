#include "pipeline/stages/rank_genes_groups/ranking.hpp"

#include "kernels/math/adjusted_p.hpp"

namespace scpipe::markers {
namespace {

// Keys, each with its column. Ties go by column.
using Order = std::vector<std::pair<double, int32_t>>;

Order top_genes(std::span<const Evidence> genes, size_t count, bool by_size) {
  Order order(genes.size());
  for (int32_t column = 0; column < std::ssize(genes); ++column) {
    const double score = genes[column].score;
    order[column] = {by_size ? -std::abs(score) : -score, column};
  }
  std::nth_element(order.begin(), order.begin() + static_cast<ptrdiff_t>(count), order.end());
  order.resize(count);
  std::ranges::sort(order);
  return order;
}

// Where a p-value follows from the score's size, all genes by score are nearly in its order too.
Order by_p_value(std::span<const Evidence> genes, const Order& by_score) {
  if (by_score.size() == genes.size()) {
    Order order = mapped(by_score, [&](const auto& entry) {
      return std::pair(genes[entry.second].p_value, entry.second);
    });
    const auto falling = std::ranges::find_if(
        order, [&](const auto& entry) { return genes[entry.second].score < 0; });
    const auto lower = [](const auto& a, const auto& b) { return a.first < b.first; };
    std::reverse(falling, order.end());
    if (std::is_sorted(order.begin(), falling, lower) &&
        std::is_sorted(falling, order.end(), lower)) {
      std::inplace_merge(order.begin(), falling, order.end(), lower);
      return order;
    }
  }
  return ascending_p(mapped(genes, &Evidence::p_value));
}

}  // namespace

Ranking Ranking::from(std::span<const Evidence> evidence, std::span<const Shares> shares,
                      const GeneSet& of, size_t listed, const Settings& settings) {
  const Order order = top_genes(evidence, listed, settings.rankby_abs);
  const auto tests = static_cast<double>(evidence.size());
  const std::vector<double> adjusted =
      settings.corr_method == "bonferroni"
          ? mapped(evidence,
                   [&](const Evidence& gene) { return std::min(gene.p_value * tests, 1.0); })
          : adjusted_p(by_p_value(evidence, order), evidence.size());
  const auto list = [&](const auto& value_of) {
    return Array::of(mapped(order, [&](const auto& entry) { return value_of(entry.second); }));
  };
  Ranking ranking{list([&](int32_t column) { return of.gene_of[column]; }),
                  list([&](int32_t column) { return static_cast<float>(evidence[column].score); }),
                  list([&](int32_t column) { return evidence[column].log_fold_change; }),
                  list([&](int32_t column) { return evidence[column].p_value; }),
                  list([&](int32_t column) { return adjusted[column]; })};
  constexpr double kSignificant = 0.05;
  for (size_t column = 0; column < evidence.size(); ++column) {
    if (adjusted[column] < kSignificant) ++(evidence[column].score > 0 ? ranking.up : ranking.down);
  }
  if (shares.empty()) return ranking;
  ranking.in_group = list([&](int32_t column) { return shares[column].in_group; });
  ranking.in_others = list([&](int32_t column) { return shares[column].in_others; });
  return ranking;
}

}  // namespace scpipe::markers
