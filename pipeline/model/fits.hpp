#pragma once

#include <map>

#include "kernels/matrix/view.hpp"
#include "pipeline/input/input.hpp"
#include "pipeline/model/model.hpp"

namespace scpipe::model {

// The model as a run builds it, on that of the run that wrote its input.
class Fits {
 public:
  Fits() = default;
  // Collective. `obs` and `var` are the input's.
  Fits(const Input& input, const Table& obs, const Table& var);

  const std::shared_ptr<const GeneNames>& gene_names() const { return genes_; }
  GeneChoice genes_of(const View& view) const { return {genes_, view.genes()->gene_of}; }
  // A view's numbers for each cell say nothing of other cells. This says how they came about.
  void explain(const View::Numbers& by_cell, Operation operation) {
    by_cell_[by_cell.get()] = std::move(operation);
  }
  Recipe recipe_of(const View& view) const;

  // It is kept for as long as obs has that very column.
  void add_classifier(const std::string& key, Classifier classifier, const Table& obs);
  // For an output with these matrices. `keeps_raw` if the input's raw is copied.
  Model to_write(const std::map<std::string, View>& matrices, bool keeps_raw,
                 const Table& obs) const;

  std::map<std::string, Projection> projections;
  std::map<std::string, Correction> corrections;
  GeneMeans gene_means;

 private:
  Recipe recipe_of(const Source& source, const GeneChoice& all) const;

  std::shared_ptr<const GeneNames> genes_;
  std::map<std::string, Recipe> stored_;  // of the input's matrices
  std::vector<Recipe> sources_;
  std::map<const void*, Operation> by_cell_;
  std::map<std::string, std::pair<Classifier, std::weak_ptr<const Column>>> classifiers_;
};

}  // namespace scpipe::model
