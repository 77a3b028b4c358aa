#pragma once

#include <string>
#include <vector>

#include "app/inspect/file_facts.hpp"

namespace scpipe::init {

// How to read some files as one matrix.
struct InputChoice {
  struct Source {
    const inspect::FileFacts* file;
    const inspect::MatrixFacts* matrix;
  };

  std::vector<std::string> matrix;
  inspect::Look kind = inspect::Look::counts;  // that of the first source
  std::vector<Source> sources;                 // the sampled files that have cells
  int64_t cells = 0;                           // of all files

  bool is_subset = false;
  // An earlier run had stages, such as regress_out, that these values haven't been through.
  bool skips_steps = false;

  std::string var_names, join_on;
  bool outer_join = false;
  size_t shared_genes = 0;
  inspect::GeneFacts genes;  // once joined

  // Whether cells and genes can still be filtered, and genes chosen and tested.
  bool has_whole_cells() const { return kind != inspect::Look::scaled && !is_subset; }
  bool has_counts() const {
    return kind == inspect::Look::counts || kind == inspect::Look::fractions;
  }
};

// It refers to `files`. Where no config can suit them, it is a UserError that says why.
InputChoice choose_input(const std::vector<inspect::FileFacts>& files);

}  // namespace scpipe::init
