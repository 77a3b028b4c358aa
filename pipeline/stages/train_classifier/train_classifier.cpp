#include <fmt/ranges.h>

#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/gene_mask.hpp"
#include "pipeline/methods/logistic/regression.hpp"
#include "pipeline/stages/train_classifier/training.hpp"

namespace scpipe {
namespace classifier {
namespace {

class TrainClassifier final : public Stage {
 public:
  void declare(Options& options) override {
    options
        .add("labels", settings_.labels,
             "The obs column to learn; cells without a label, or with unknown, are left out")
        .required();
    options
        .add("C", settings_.c,
             "The inverse penalties to try; that with the best balanced accuracy is kept")
        .at_least(1e-9)
        .at_most(1e9);
    options.add("folds", settings_.folds, "How many parts the cells are held out in")
        .at_least(2)
        .at_most(100);
    options.add("by", settings_.by,
                "An obs column, such as the donor, whose groups stay in one fold");
    options.add("class_weight", settings_.class_weight, "Whether every class weighs the same")
        .one_of({"balanced", "none"});
    options
        .add("mask_var", settings_.mask_var,
             "A boolean var column of the genes to use; null takes all")
        .by_default("highly_variable, if var has it");
    options.add("max_iter", settings_.max_iter, "The most passes for one fit").at_least(1);
  }

  void check(const ConfigNode& node, Mistakes& /*mistakes*/) override {
    has_mask_ = node.find("mask_var") != nullptr;
    if (settings_.c.empty()) settings_.c = Settings().c;
    std::ranges::sort(settings_.c);
  }

  void plan(Plan& plan) override {
    const Forecast& forecast = plan.forecast;
    const Content content = plan.values.present("", Transform::regress_out).content;
    settings_.is_scaled =
        plan.values.is_scaled_here() ? content.analysed.has(Transform::scale) : content.is_scaled();
    if (!forecast.has_matrix) {
      plan.mistake("", "it needs a matrix, and the input has none");
    } else if (content.kind == ValueKind::counts)
      plan.mistake("", "counts differ too much by depth; put normalize_total and log1p first");
    if (!has_mask_ && forecast.var.find("highly_variable")) settings_.mask_var = "highly_variable";
    need_gene_mask(plan, settings_.mask_var);
    const auto labels = need_labels(plan, "labels", settings_.labels);
    if (settings_.by) plan.need_samples("by", *settings_.by);

    constexpr int64_t kUsualClasses = 16, kUsualGenes = 2000;
    const int64_t genes = settings_.mask_var ? forecast.variable_genes.value_or(kUsualGenes)
                                             : forecast.likely_genes.value_or(kUsualGenes);
    const int64_t classes = labels && labels->categories && labels->categories->size() > 0
                                ? std::ssize(*labels->categories)
                                : kUsualClasses;
    const int64_t by_cell = forecast.local_cells * int64_t{sizeof(int32_t)};
    plan.works_in(logistic::Regression::least_memory(std::min(genes, forecast.most_genes), classes,
                                                     settings_.folds) +
                  Memory{.host = 6 * by_cell, .device = 3 * by_cell});
    plan.holds({.host = 3 * forecast.most_genes * classes * int64_t{sizeof(double)}});
    plan.add([this](Analysis& analysis) { train(analysis, settings_); },
             {.starts_pass = true, .ends_pass = true, .iterates = true});
    plan.makes({.kind = Product::Kind::loadings,
                .name = settings_.key(),
                .uns = settings_.key(),
                .params = {"labels", "by", "class_weight", "mask_var"}});
    plan.describe(fmt::format(
        "A multinomial logistic regression was trained on the scaled genes to tell {}{}, with C "
        "chosen from {:g} by {}-fold cross-validation{}.",
        settings_.labels,
        settings_.class_weight == "balanced" ? ", all classes weighing alike" : "",
        fmt::join(settings_.c, ", "), settings_.folds,
        settings_.by ? " that kept each " + *settings_.by + " in one fold" : ""));
  }

 private:
  Settings settings_;
  bool has_mask_ = false;
};

}  // namespace
}  // namespace classifier

std::unique_ptr<Stage> make_train_classifier() {
  return std::make_unique<classifier::TrainClassifier>();
}

}  // namespace scpipe
