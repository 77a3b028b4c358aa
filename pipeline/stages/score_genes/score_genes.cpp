#include <fmt/format.h>

#include "core/text.hpp"
#include "pipeline/stages/score_genes/scoring.hpp"

namespace scpipe {
namespace {

class ScoreGenes final : public Stage {
 public:
  void declare(Options& options) override {
    genes_.declare(options, "The genes to score");
    options.add("score_name", score_name_, "The obs column for the score");
    options.add("ctrl_size", ctrl_size_, "How many controls to draw from each bin").at_least(1);
    scoring_.declare(options);
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    scoring_.check(node, mistakes);
  }

  std::vector<std::filesystem::path> inputs() const override { return scoring_.inputs({&genes_}); }

  void plan(Plan& plan) override {
    genes_.plan(plan);
    scoring_.plan(plan);
    scoring_.add_score(plan, genes_, score_name_, ctrl_size_);
    plan.describe(fmt::format("Each cell's {} is its mean over a list of {}, less that over {}.",
                              score_name_, plural(std::ssize(genes_), "gene"),
                              scoring_.describe_controls(ctrl_size_)));
  }

 private:
  GeneListOption genes_{"gene_list", true};
  std::string score_name_ = "score";
  int64_t ctrl_size_ = score::ControlRule().ctrl_size;
  score::Scoring scoring_{"score_genes"};
};

}  // namespace

std::unique_ptr<Stage> make_score_genes() {
  return std::make_unique<ScoreGenes>();
}

}  // namespace scpipe
