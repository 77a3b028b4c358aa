#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/element.hpp"
#include "io/output/staging.hpp"
#include "kernels/view.hpp"
#include "pipeline/config/config.hpp"
#include "pipeline/store/block_store.hpp"

namespace scpipe {

// What stages work on: an AnnData whose X is a view, spread over the ranks by cells.
//
// Filters change only the view. So obs keeps a row for each of this rank's input cells, and var,
// varm and varp one for each input gene; what was dropped is cut away when the output is written.
struct Analysis {
  Communicator& ranks;
  Backend& backend;
  BlockStore& store;
  int threads = 1;

  View view;
  // The view as it was before the first stage that scales.
  std::optional<View> unscaled;
  // A byte for each gene that passed the filters but that `subset` took out of the view, or empty.
  Mask set_aside;
  // A byte for each gene that a result names, such as a top marker, or empty. Plots look those up.
  Mask named_genes;
  // Called with uns before it is written, if X lacks some of those and the output has a raw.
  std::vector<std::function<void(Mapping&)>> if_named_in_raw;
  Table obs;  // without an index
  Table var;
  // Large, so they have rows only for `obsm_cells`. Call cut_obsm() before using them. obsp holds
  // SparseArrays whose columns are positions among all ranks' such cells.
  Mapping obsm, obsp;
  std::shared_ptr<const Mask> obsm_cells;
  Mapping varm, varp, uns;

  // For a stage that writes a file of its own.
  output::Staging& staging;
  std::filesystem::path scratch;

  // A sentence that points to the input's other matrices, where it has any that may hold counts.
  std::string counts_hint;
  // Called, and forgotten, after the next pass over the matrix and before its steps finish.
  struct ValueCheck {
    bool of_counts = false;
    std::function<void(const InputTraits&)> check;
  };
  std::vector<ValueCheck> value_checks;

  int64_t local_cells() const { return static_cast<int64_t>(view.cells()->size()); }
  int64_t all_genes() const { return static_cast<int64_t>(var.index.size()); }
  // Collective.
  int64_t count_cells(const View& of) const { return ranks.sum(count_kept(*of.cells())); }
  // Collective. How many fit into half of what every rank can reserve. The other half stays with
  // the cached blocks, which each further pass wants.
  int64_t how_many_fit(Memory each) const { return ranks.min(store.how_many_fit(each) / 2); }
  // The present cells and genes with these values.
  View view_of(Values values) const;
  // The same with the genes that are set aside too, unless the values are scaled for the others.
  View with_all_genes(Values values) const;
  // Has `check` called with the traits of what `of` reads, once the next pass has seen them.
  void check_later(const View& of, std::function<void(const InputTraits&)> check) {
    value_checks.push_back({of.is_of_counts(), std::move(check)});
  }
  // Collective, after a pass over the matrix.
  void check_values();
  // Collective. Brings obsm and obsp to the view's cells.
  void cut_obsm();

  // A new column of zeros, for a pass to fill.
  std::shared_ptr<Column> add_obs(const std::string& name, DType type);
  // From a value for each column of `of`.
  void set_var(const std::string& name, const View& of, std::span<const double> by_column,
               DType type = DType::f64);
};

// For each block, how many of this rank's kept cells come before it; and last, how many there are.
std::vector<int64_t> kept_before_blocks(const std::vector<BlockInfo>& blocks, const Mask& cells);

}  // namespace scpipe
