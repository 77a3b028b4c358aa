#pragma once

#include <deque>
#include <future>
#include <set>
#include <vector>

#include "io/anndata/writer/anndata_writer.hpp"
#include "pipeline/engine/plan.hpp"
#include "pipeline/output/matrix_export.hpp"
#include "pipeline/output/passthrough/passthrough.hpp"

namespace scpipe {

// Gets an analysis into its files. The matrix, the names, embeddings and graphs are written in
// the background from the moment that they are final, while later stages run.
class Output {
 public:
  Output(const OutputConfig& config, Input& input);

  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  // After the stages have been planned.
  void plan(Plan& plan);
  // The size of the files, less what is carried, if no filter drops a cell.
  int64_t likely_bytes(const Plan& plan) const;
  void open(AnnDataWriter writer) { writer_.emplace(std::move(writer)); }
  // Whether it reads the blocks after its step.
  bool writes_matrix() const { return x_ || keep_counts_ || config_.keep_raw == true; }
  // Collective, after the stages. Starts on raw, if there is to be one.
  void start_raw(Analysis& analysis, const Passthrough& passed);
  // Collective, after that. Empties the analysis. `record` and `lineage` are what the run knows of
  // uns["scpipe"].
  void finish(Analysis& analysis, Passthrough& passed, Mapping record, Record lineage);
  // For the log.
  std::string describe() const;

 private:
  class Begin;

  void begin(Analysis& analysis);
  void start_result(Analysis& analysis, const Product& product);
  void describe_matrices(const Analysis& analysis, MatrixRecord& matrices) const;
  std::vector<int64_t> rows_per_file(const Mask& cells) const;

  const OutputConfig& config_;
  Input& input_;
  std::optional<Values> x_;
  bool keep_counts_;
  bool counts_entries_ = false;  // whether a sparse matrix has to be measured first
  std::vector<std::filesystem::path> paths_;
  Reading x_reading_, counts_reading_;
  std::optional<Reading> raw_reading_;
  std::optional<View> raw_;
  std::set<std::string> started_;  // the keys of results
  Content analysed_;               // the values that the stages ended with
  std::vector<std::string> marker_keys_;
  bool x_is_dense_ = false;
  AnnDataWriter::Annotations annotations_;
  std::optional<AnnDataWriter> writer_;
  std::deque<MatrixExport> matrices_;
  std::vector<std::future<void>> background_;
};

}  // namespace scpipe
