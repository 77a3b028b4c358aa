#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/config/node.hpp"
#include "pipeline/config/options.hpp"
#include "pipeline/engine/features.hpp"
#include "pipeline/engine/product.hpp"
#include "pipeline/engine/report_hints.hpp"
#include "pipeline/engine/step.hpp"
#include "pipeline/engine/value_plan.hpp"
#include "pipeline/input/results.hpp"

namespace scpipe {

// What will be there when a stage runs, as far as the config and the inputs' headers tell. Each
// stage checks its needs against it, and Plan::makes() adds to it.
struct Forecast {
  // The input's own columns, and empty ones of the right kind for those that stages make.
  Table obs, var;
  std::map<std::string, std::optional<int64_t>> obsm_widths;
  std::map<std::string, bool> obsp_is_made;
  std::map<std::string, FeatureSet> features;
  // What the input's uns holds, and a stand-in for each entry that later stages ask about.
  Mapping uns;
  Results results;
  // Columns of var that say nothing of the genes that only raw has.
  std::set<std::string> partial_var;
  int64_t most_cells = 0;
  int64_t local_cells = 0;
  int64_t most_genes = 0;
  // For estimates of size, where the config lets them be guessed.
  std::optional<int64_t> likely_genes, variable_genes;
  int ranks = 1;
  bool has_matrix = true;
  // If the shards are several libraries: the obs column that names them, which may be none.
  std::optional<std::string> library_key;

  // Whether a stage makes this column, so that it is whole only when that stage has finished.
  bool is_made(const std::shared_ptr<const Column>& column) const;

  // The input's own columns, even after stages have replaced them.
  std::vector<std::shared_ptr<const Column>> input_columns;
};

struct PlannedStep {
  std::unique_ptr<Step> step;
  Schedule schedule;
  size_t stage = 0;       // in Plan::labels
  bool is_first = false;  // of its stage
};

// Steps that share a pass.
using PlannedPass = std::vector<PlannedStep>;

// A run's steps in order, and its memory needs. Stages add to it; it reads no matrix.
class Plan {
 public:
  // Work that rank 0 does alone, and what it holds for that if no filter drops a cell.
  struct LoneWork {
    std::string stage;
    Memory memory;
  };

  // For a column that is missing: how a stage would make it, or nothing.
  using Advice = std::function<std::string(const std::string& column)>;

  // `fingerprint` is the input's.
  Plan(Forecast start, const Input& of, std::string fingerprint, Advice advice, Mistakes& mistakes);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // What follows belongs to this stage, whose options stand in `node`.
  void begin_stage(std::string kind, std::string label, const ConfigNode& node,
                   const Options& options);
  void begin_output(const ConfigNode& node);
  bool is_at_a_stage() const { return !is_at_output_; }

  void add(std::unique_ptr<Step> step, Schedule schedule);
  // A step that only prepares.
  void then(std::function<void(Analysis&)> prepare);
  // A step that only finishes, which suits work on embeddings, graphs or obs.
  void add(std::function<void(Analysis&)> finish, Schedule schedule);
  // Starts something, such as loading a library, that should be ready when the stage comes.
  void before_the_run(std::function<void(Analysis&)> start);
  // Runs a check of these obs columns before the matrix is first read, if they are whole by then.
  // It is told whether filters come between it and its stage.
  void before_reading(const std::vector<std::string>& columns,
                      const std::function<void(Analysis&, bool)>& check);
  // The steps added so far change which cells and genes there are, or the matrix's values.
  void changes_shape();
  void changes_values();
  // Adds a step as early as the shape and these values are final.
  void add_when_final(std::optional<Values> which, std::unique_ptr<Step> step, Schedule schedule);
  // After that: calls `use` for each embedding and graph that is made later than that step, as soon
  // as the last stage that makes it is done.
  void when_results_are_final(const std::function<void(Analysis&, const Product&)>& use);

  // The last step of this type, unless cells, genes or values have changed since. A stage can use
  // its result and spare a pass.
  template <typename Earlier>
  const Earlier* still_valid() const {
    for (size_t i = steps_.size(); i-- > std::max(shape_final_, values_final_);) {
      if (const auto* step = dynamic_cast<const Earlier*>(steps_[i].step.get())) return step;
    }
    return nullptr;
  }

  // The stage reads a result such as "obsm/X_pca". It is a mistake if the result means nothing, or
  // if it is outdated and the config doesn't name it.
  void reads(std::string_view option, const std::string& key, bool is_named);
  // For a source that any state of it will serve.
  void depends_on(const std::string& key) { sources_.push_back(key); }
  // What it makes from those. The executor checks that it is there afterwards.
  void makes(Product product);
  void makes_obs(std::string name, DType type) {
    makes({.name = std::move(name), .like = column_of(type)});
  }
  void makes_var(std::string name, DType type) {
    makes({Product::Kind::var, std::move(name), column_of(type)});
  }

  // Arrays with these elements for each cell, other than products, that outlast one step.
  template <typename... Elements>
  void holds_for_each_cell(int64_t times = 1) {
    bytes_per_cell_ += times * static_cast<int64_t>((sizeof(Elements) + ...));
  }
  // Tables by gene or group that later stages must find room beside.
  void holds(Memory tables) { tables_ = tables_ + tables; }
  // Buffers of the back end's that stay once they are made; stages share them.
  void holds_on_gpu(int64_t bytes) { held_on_gpu_ = std::max(held_on_gpu_, bytes); }
  void cpu_workers_need(int64_t bytes) { of_cpu_worker_ = std::max(of_cpu_worker_, bytes); }
  // The least that one step will reserve while it runs.
  void works_in(Memory least);
  // The same, where a back end with a GPU needs more.
  void works_on_gpu_in(Memory least);
  void works_alone_in(Memory most) { lone_work_.push_back({labels_.back(), most}); }

  // What this stage did, as a sentence for the methods of a paper.
  void describe(std::string sentence);

  // A fault of this stage's option, or of the stage if it wasn't given.
  void mistake(std::string_view option, const std::string& message);
  // The same for what is allowed, but may not be meant.
  void warn(std::string_view option, const std::string& message) const;
  // The column, or null after a mistake that suggests another.
  std::shared_ptr<const Column> need_obs(std::string_view option, const std::string& name);
  std::shared_ptr<const Column> need_var(std::string_view option, const std::string& name);
  // The same for a column that names each cell's sample or batch.
  std::shared_ptr<const Column> need_samples(std::string_view option, const std::string& name);
  // A graph of the input's is loaded only if a stage asks for it.
  void need_obsp(const std::string& name);

  int64_t bytes_per_cell() const { return bytes_per_cell_; }
  int64_t held_on_gpu() const { return held_on_gpu_; }
  int64_t of_cpu_worker() const { return of_cpu_worker_; }
  bool iterates() const;
  Memory workspace(bool has_device) const;
  const std::vector<LoneWork>& lone_work() const { return lone_work_; }
  const std::set<std::string>& needed_obsp() const { return needed_obsp_; }
  // Of the input and the stages so far.
  const std::string& fingerprint() const { return fingerprint_; }
  const std::vector<std::string>& labels() const { return labels_; }
  const std::vector<Product>& products_of(size_t stage) const { return products_[stage]; }
  // Groups the steps into as few passes as their schedules allow, and gives them up.
  std::vector<PlannedPass> take_passes();

  // Of the forecast, only `results` outlasts take_passes().
  Forecast forecast;
  const Input& input;
  ValuePlan values;
  ReportHints hints;

 private:
  std::shared_ptr<const Column> need_column(const Table& table, const char* table_name,
                                            std::string_view option, const std::string& name);

  void add_entry(Product& product);

  Advice advice_;
  Mistakes& mistakes_;
  std::string kind_;
  const ConfigNode* node_ = nullptr;
  const Options* options_ = nullptr;
  std::vector<std::string> labels_;
  std::vector<std::vector<Product>> products_;  // by stage
  std::vector<PlannedStep> early_steps_, steps_;
  // How many steps come before each is final.
  size_t shape_final_ = 0, unscaled_final_ = 0, values_final_ = 0;
  int64_t bytes_per_cell_ = 0, held_on_gpu_ = 0, of_cpu_worker_ = 0;
  Memory tables_, workspace_, gpu_workspace_;
  std::vector<LoneWork> lone_work_;
  std::set<std::string> needed_obsp_;
  std::map<std::string, std::string> kind_behind_uns_;
  std::string fingerprint_;
  std::vector<std::string> sources_;  // the results that this stage reads
  bool is_at_output_ = false;
};

bool reads_matrix(const PlannedPass& pass);

}  // namespace scpipe
