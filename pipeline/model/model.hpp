#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/element.hpp"
#include "pipeline/model/genes.hpp"

// What a run has fitted, in a form that applies to any other cells. docs/references.md has the
// format.
namespace scpipe::model {

struct Operation {
  enum class Kind : uint8_t {
    normalize_total,  // to a total of constants[0] over the `counted` genes
    log1p,            // times constants[0]
    subtract,         // by_gene
    divide,           // by by_gene
    clip,             // to constants[0] and constants[1]
    regress,          // less by_gene times (constants[0] + each further constant times its key)
    regress_groups,   // less the by_gene of the cell's level of the one key
  };

  Kind kind = Kind::log1p;
  std::vector<double> constants;
  std::vector<double> by_gene;  // for each of the recipe's genes, level after level
  GeneChoice counted;
  std::vector<std::string> keys, levels;
};

// From a cell's counts to its values.
struct Recipe {
  GeneChoice genes;
  std::vector<Operation> operations;
  std::string fault;  // why the way isn't known, as the end of a sentence
};

// (values - means) weights + offsets. So a gene that a cell lacks stands at its mean.
struct LinearMap {
  Recipe recipe;
  std::vector<double> weights;  // genes x width
  std::vector<double> means, offsets;

  int32_t width() const { return static_cast<int32_t>(offsets.size()); }
};

// A fingerprint is that of the Result that the fit made.
struct Projection {
  std::string fingerprint;
  LinearMap map;
};

// Harmony's soft clusters of the corrected cells.
struct SoftCentres {
  double sigma = 0.1;
  std::vector<double> sizes;  // none if there was nothing to correct
  std::vector<double> means;  // clusters x dims
};

struct Correction {
  std::string fingerprint, basis, basis_fingerprint;
  std::vector<std::string> keys;
  SoftCentres centres;
};

// Its map gives each class's log-odds.
struct Classifier {
  std::vector<std::string> classes;
  LinearMap map;
};

// Of all genes that were rated, and not only the variable ones. Only their ratios count.
struct GeneMeans {
  GeneChoice genes;
  std::vector<double> means;  // none if no genes were rated
  bool are_of_logs = false;
};

struct Model {
  std::map<std::string, Recipe> matrices;         // by "X" or "raw"
  std::map<std::string, Projection> projections;  // by the key in obsm
  std::map<std::string, Correction> corrections;  // the same
  std::map<std::string, Classifier> classifiers;  // by the column of obs
  GeneMeans gene_means;

  bool empty() const {
    return matrices.empty() && projections.empty() && corrections.empty() && classifiers.empty();
  }
};

// The key of the run's record that holds it.
inline constexpr const char* kModelKey = "model";

Mapping stored(const Model& model);
// A UserError that names `file` if it is damaged, or of a later format.
Model model_in(const Mapping& stored, const std::string& file);

}  // namespace scpipe::model
