#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/engine/plan.hpp"
#include "pipeline/output/carry/cell_elements.hpp"
#include "pipeline/output/carry/features.hpp"
#include "pipeline/output/carry/matrix_copy.hpp"
#include "pipeline/output/carry/shared_elements.hpp"

namespace scpipe {

// Takes what else the input holds to the stages and to the output, or says why it can't.
// The constructor, load() and write() are collective.
class Carry {
 public:
  // Reads only what is small. `obs` and `var` are the input's own.
  Carry(const Config& config, const Input& input, const Table& obs, const Table& var,
        Communicator& ranks);

  // Before the stages are planned.
  void plan(Plan& plan) const;
  // What the shards agree on. Until load().
  const Mapping& uns() const { return uns_; }

  // Fills obsm, uns and the graphs that the plan needs, before the stages run.
  void load(Analysis& analysis, const Plan& plan);
  // About how much it will copy from this rank's cells.
  int64_t likely_bytes() const;
  bool has_raw() const { return raw_.has_value(); }
  // Before write(): the run has made an element of this key itself.
  void give_way(const std::string& key);
  // After the stages: removes the input's columns that were only there for them.
  void drop_uncarried(Analysis& analysis) const;
  // Copies layers, raw, obsp and other features for the view's cells and genes, and adds varm, varp
  // and the annotations that go with those.
  void write(Analysis& analysis, H5adWriter& writer, bool one_file_per_shard,
             H5adWriter::Annotations& annotations);

 private:
  struct Uncarried {
    std::string name;
    std::weak_ptr<Column> column;  // to tell it from one that a stage made
  };

  void note_uncarried(const Table& obs, const Table& var);
  void add_matrix(const carry::Key& key, const OutputConfig& output);
  void add_by_genes(const GeneMap& columns, H5adWriter::Annotations& annotations);
  void add_shared(const carry::Key& key, const carry::GeneAxis* axis, Mapping& to,
                  const std::string& name);
  carry::MatrixCopy::Target graph_target(const std::string& key, const Mask& cells,
                                         bool one_file_per_shard) const;

  carry::Context context_;
  carry::GeneAxis genes_;  // the chosen matrix's
  std::vector<Uncarried> uncarried_obs_, uncarried_var_;
  std::vector<carry::CellElement> obsm_;
  Mapping varm_, varp_, uns_, raw_varm_;
  bool input_has_none_ = false;
  std::optional<carry::JoinedTable> raw_;
  std::vector<carry::Features> features_;
  std::vector<carry::MatrixCopy> matrices_;
  std::optional<carry::MatrixCopy> other_counts_;
  std::vector<BlockStore::Reservation> graphs_room_;
};

}  // namespace scpipe
