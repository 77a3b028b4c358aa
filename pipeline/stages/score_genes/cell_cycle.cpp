#include <fmt/format.h>

#include <algorithm>

#include "pipeline/stages/score_genes/scoring.hpp"

namespace scpipe {
namespace {

constexpr const char* kSScore = "S_score";
constexpr const char* kG2mScore = "G2M_score";

enum class Phase : int32_t { g1, g2m, s };

Column phase_column(int64_t cells) {
  return Column::categorical(Array::zeros(DType::i32, {cells}),
                             Column::of_text(Strings({"G1", "G2M", "S"})));
}

class CallPhase final : public Step {
 public:
  std::vector<View> prepare(Analysis& analysis) override {
    s_ = analysis.obs.find(kSScore);
    g2m_ = analysis.obs.find(kG2mScore);
    phases_ = analysis.obs.set("phase", phase_column(analysis.local_cells()));
    return {};
  }

  void visit(Visit& visit, std::span<const BoundView> /*views*/) override {
    for (int64_t cell = visit.cells().begin; cell < visit.cells().end; ++cell) {
      const double s = s_->values.as<double>()[cell];
      const double g2m = g2m_->values.as<double>()[cell];
      const Phase phase = s < 0 && g2m < 0 ? Phase::g1 : (g2m > s ? Phase::g2m : Phase::s);
      phases_->values.as<int32_t>()[cell] = static_cast<int32_t>(phase);
    }
  }

 private:
  std::shared_ptr<Column> s_, g2m_, phases_;
};

class CellCycle final : public Stage {
 public:
  void declare(Options& options) override {
    s_genes_.declare(options, "The genes of the S phase");
    g2m_genes_.declare(options, "The genes of the G2 and M phases");
    scoring_.declare(options);
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    scoring_.check(node, mistakes);
  }

  std::vector<std::filesystem::path> inputs() const override {
    return scoring_.inputs({&s_genes_, &g2m_genes_});
  }

  void plan(Plan& plan) override {
    s_genes_.plan(plan);
    g2m_genes_.plan(plan);
    scoring_.plan(plan);
    const int64_t ctrl_size = std::min(std::ssize(s_genes_), std::ssize(g2m_genes_));
    scoring_.add_score(plan, s_genes_, kSScore, ctrl_size);
    scoring_.add_score(plan, g2m_genes_, kG2mScore, ctrl_size);
    plan.add(std::make_unique<CallPhase>(), {.visits = Schedule::Visits::cells});
    plan.makes({.name = "phase", .like = phase_column(0)});
    plan.describe(fmt::format(
        "Cell-cycle phases were called from scores for {} S and {} G2M genes, against {}.",
        s_genes_.size(), g2m_genes_.size(), scoring_.describe_controls(ctrl_size)));
  }

 private:
  GeneListOption s_genes_{"s_genes", true};
  GeneListOption g2m_genes_{"g2m_genes", true};
  score::Scoring scoring_{"score_genes_cell_cycle"};
};

}  // namespace

std::unique_ptr<Stage> make_score_genes_cell_cycle() {
  return std::make_unique<CellCycle>();
}

}  // namespace scpipe
