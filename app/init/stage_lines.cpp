#include "app/init/stage_lines.hpp"

#include <algorithm>

#include "app/init/experiment.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace scpipe::init {
namespace {

constexpr int64_t kUsualTopGenes = 2000;
constexpr int64_t kFewestGenesToChooseFrom = 200;
constexpr int64_t kUsualComponents = 50;
constexpr int64_t kFewestForPca = 4;  // cells, and genes
constexpr int64_t kFewestCellsToCluster = 10;
constexpr int64_t kFewestCellsForGraph = 100;

class StageWriter {
 public:
  StageWriter(const InputChoice& input, const Thresholds& thresholds, const Batches& batches,
              YamlText& yaml)
      : input_(input),
        thresholds_(thresholds),
        batches_(batches),
        yaml_(yaml),
        genes_(thresholds.genes_left) {}

  void write() {
    const bool is_whole = input_.has_whole_cells();
    if (experiment_.is_raw) stage("call_cells", "most barcodes are empty droplets");
    if (input_.has_counts()) measure();
    if (is_whole) filter();
    if (!is_whole) use_features();
    if (input_.has_counts()) stage("normalize_total: {target_sum: 10000}");
    if (input_.kind < inspect::Look::logged) stage("log1p");
    if (std::min(thresholds_.cells_left, genes_) < kFewestForPca) {
      return yaml_.comment(
          2, fmt::format("That leaves {} and {}, which are too few for a PCA.",
                         plural(thresholds_.cells_left, "cell"), plural(genes_, "gene")));
    }
    const bool chooses_genes = is_whole && genes_ >= kFewestGenesToChooseFrom;
    if (chooses_genes) choose_genes();
    if (input_.kind != inspect::Look::scaled) stage("scale: {max_value: 10}");
    reduce(chooses_genes);
    cluster(is_whole);
  }

 private:
  void stage(const std::string& entry, const std::string& remark = {}) {
    yaml_.line(2, "- " + entry, remark);
  }

  void measure() {
    const auto& found = input_.genes.mitochondrial;
    if (!found)
      return stage("qc_metrics", "no gene looks mitochondrial, so there is no pct_counts_mt");
    const std::string match = in_quotes(found->pattern);
    stage(fmt::format("qc_metrics: {{qc_vars: {{mt: {}}}}}",
                      found->column.empty() ? match
                                            : fmt::format("{{column: {}, match: {}}}",
                                                          in_quotes(found->column), match)),
          fmt::format("{}, such as {}", plural(std::ssize(found->names), "mitochondrial gene"),
                      found->names[0]));
  }

  void filter() {
    stage(fmt::format("filter_cells: {{min_genes: {}}}", thresholds_.min_genes),
          fmt::format("a typical cell has {}", with_commas(thresholds_.median_genes)));
    if (thresholds_.cuts_mt) cut_mitochondrial();
    use_features();
    if (input_.has_counts()) drop_doublets();
    stage(fmt::format("filter_genes: {{min_cells: {}}}", thresholds_.min_cells));
  }

  void use_features() {
    const auto with = [](const char* name, const std::string& key) {
      return fmt::format("{}: {{features: {}}}", name, in_quotes(key));
    };
    if (!experiment_.hashtags.empty()) {
      stage(with("demultiplex", experiment_.hashtags),
            "add names: {TAG: SAMPLE} to name the samples");
      stage(
          R"(filter_cells: {where: ["hashtag != Doublet", "hashtag != Negative"], keep_missing: true})",
          "files without tags stay");
    }
    if (!experiment_.guides.empty())
      stage(with("assign_guides", experiment_.guides), "add targets: FILE for the guides' genes");
    if (!experiment_.antibodies.empty()) stage(with("clr", experiment_.antibodies));
  }

  // Healthy cells' share differs with the tissue and the chemistry, so one bound can't suit all.
  void cut_mitochondrial() {
    stage("flag_outliers:", "dying cells, by their share of mitochondrial counts");
    if (!batches_.column.empty())
      yaml_.line(6, "by: " + in_quotes(batches_.column), "each gets a bound of its own");
    yaml_.line(6, "nmads: {pct_counts_mt: {above: 5, floor: 10}}",
               "10% or less always passes" + (thresholds_.median_percent_mt
                                                  ? fmt::format("; a typical cell has {:.1f}%",
                                                                *thresholds_.median_percent_mt)
                                                  : ""));
    yaml_.line(6, "key_added: high_mt");
    stage(R"(filter_cells: {where: ["high_mt == false"]})");
  }

  void drop_doublets() {
    constexpr int64_t kFewestCellsForValley = 500, kMostCellsInSample = 100'000;
    const int64_t cells = thresholds_.cells_left / std::max<int64_t>(batches_.count, 1);
    if (cells < kFewestCellsForGraph || genes_ < kFewestGenesToChooseFrom) return;
    if (batches_.column.empty() && cells > kMostCellsInSample) {
      return yaml_.comment(
          2, "For doublets, add scrublet here, with the obs column of samples as its batch_key.");
    }
    yaml_.comment(
        2, "Take the next two out if doublets are gone already, or cells were sorted into wells.");
    const bool is_small = cells < kFewestCellsForValley;
    stage(batches_.column.empty() && !is_small ? "scrublet" : "scrublet:");
    if (!batches_.column.empty()) yaml_.line(6, "batch_key: " + in_quotes(batches_.column));
    if (is_small) yaml_.line(6, "threshold: 0.25", "so few cells' scores don't show where it lies");
    stage(R"(filter_cells: {where: ["predicted_doublet == false"]})");
  }

  // Returns whether the components have been corrected.
  bool correct_batches() {
    constexpr int64_t kFewestCellsToCorrect = 10;
    if (batches_.column.empty()) return false;
    if (batches_.has_missing || thresholds_.cells_left < kFewestCellsToCorrect * batches_.count) {
      yaml_.comment(2, fmt::format("No harmony, since {} {}.", in_quotes(batches_.column),
                                   batches_.has_missing ? "is missing for some cells"
                                                        : "has few cells in each batch"));
      return false;
    }
    yaml_.comment(
        2,
        "Take harmony out, and use_rep below, if these batches are meant to hold different cells, "
        "as sorted populations or tissues do. It changes no expression values.");
    stage(fmt::format("harmony: {{key: {}}}", in_quotes(batches_.column)));
    return true;
  }

  void choose_genes() {
    constexpr int64_t kStep = 50;
    genes_ = std::min(kUsualTopGenes, genes_ / 2 / kStep * kStep);
    stage("highly_variable_genes:");
    yaml_.line(6, fmt::format("n_top_genes: {}", genes_));
    if (batches_.column.empty()) return;
    yaml_.line(
        6, fmt::format("{}batch_key: {}", batches_.is_safe ? "" : "# ", in_quotes(batches_.column)),
        batches_.is_safe ? fmt::format("genes that vary within its {} batches", batches_.count)
                         : "left off, since its batches may be too small or too many");
  }

  void reduce(bool has_chosen_genes) {
    const bool has_old_choice = !has_chosen_genes && input_.genes.var.find("highly_variable");
    const bool is_ample = std::min(thresholds_.cells_left, genes_) >= 2 * kUsualComponents;
    std::string options = is_ample ? fmt::format("n_comps: {}", kUsualComponents) : "";
    if (has_old_choice) options += is_ample ? ", mask_var: null" : "mask_var: null";
    stage(options.empty() ? "pca" : fmt::format("pca: {{{}}}", options),
          is_ample ? "" : "as many components as there can be, up to 50");
  }

  void cluster(bool finds_markers) {
    constexpr int64_t kCellsInCluster = 20;
    constexpr int64_t kTopMarkers = 100;
    const int64_t cells = thresholds_.cells_left;
    if (cells < kFewestCellsToCluster) return;
    if (cells < kFewestCellsForGraph) {
      return stage(
          fmt::format("kmeans: {{n_clusters: {}}}", std::max<int64_t>(cells / kCellsInCluster, 2)),
          "the cells are too few for neighbors, leiden and umap");
    }
    stage(correct_batches() ? "neighbors: {n_neighbors: 15, use_rep: X_pca_harmony}"
                            : "neighbors: {n_neighbors: 15}");
    stage("leiden: {resolution: 1.0}", "higher gives more clusters");
    stage("umap");
    if (!finds_markers) return;
    stage(fmt::format("rank_genes_groups: {{groupby: leiden, method: wilcoxon, n_genes: {}}}",
                      std::min(kTopMarkers, thresholds_.genes_left)),
          "each cluster's markers");
  }

  const InputChoice& input_;
  const Experiment experiment_ = Experiment::of(input_);
  const Thresholds& thresholds_;
  const Batches& batches_;
  YamlText& yaml_;
  int64_t genes_;  // about how many the next stage works on
};

}  // namespace

void write_stages(const InputChoice& input, const Thresholds& thresholds, const Batches& batches,
                  YamlText& yaml) {
  StageWriter(input, thresholds, batches, yaml).write();
}

}  // namespace scpipe::init
