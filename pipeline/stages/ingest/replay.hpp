#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "pipeline/engine/plan.hpp"

namespace scpipe::ingest {

// For each gene of the query its place in `genes`, or -1.
std::vector<int32_t> places_by_gene(const model::GeneChoice& genes, const Analysis& analysis);
View with_placed_genes(const View& view, const std::vector<int32_t>& places);

// Takes the query's counts through a recipe and a linear map, as part of a step.
class Replay {
 public:
  // Checks that the query has the genes and the columns. Returns the share of the genes it has.
  static double plan(const model::LinearMap& map, const model::GeneNames& query, double least_share,
                     const std::string& reference, Plan& plan);
  // Whether the constructor may take a pass of its own.
  static bool may_take_a_pass(const model::LinearMap& map);

  // Collective. `counts` has all genes that the query measured.
  Replay(const model::LinearMap& map, const View& counts, Analysis& analysis);

  // What visit() must be given.
  const std::vector<View>& views() const { return views_; }
  // A row for each of the block's kept cells, until the lane's next call.
  std::span<const float> visit(Visit& visit, std::span<const BoundView> views);
  // Collective. A UserError if a cell lacked a value that the recipe regresses on.
  void finish(Communicator& ranks) const;

 private:
  using Numbers = std::shared_ptr<std::vector<double>>;
  struct Key {
    const model::Operation* fit;
    std::vector<std::shared_ptr<const Column>> columns;
    Numbers line;
  };

  void apply(const model::Operation& operation, const View& counts, Analysis& analysis);
  void subtract_levels(const model::Operation& operation, Analysis& analysis);
  std::vector<double> by_column(std::span<const double> by_gene) const;
  void fill_cells(Visit& visit, std::span<const BoundView> views);

  const model::LinearMap& map_;
  std::vector<int32_t> place_of_column_;  // among the recipe's genes
  View values_;
  std::vector<View> views_;                         // those of the totals, and last the values
  std::vector<std::pair<Numbers, double>> totals_;  // the divisors, and the total they lead to
  std::vector<Key> keys_;
  std::atomic<int64_t> without_key_ = 0;
  BlockStore::Reservation room_;
  Buffer weights_, shift_;
};

}  // namespace scpipe::ingest
