#include "pipeline/stages/train_classifier/training.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/gene_mask.hpp"
#include "pipeline/methods/logistic/regression.hpp"

namespace scpipe::classifier {
namespace {

using logistic::Regression;

// A fold's fit only has to rank the values of C.
constexpr double kFoldTolerance = 2e-3, kFinalTolerance = 2e-5;

// Each true class's row has how many of its cells were taken for each class.
struct Confusion {
  size_t classes = 0;
  std::vector<int64_t> cells;

  // Of the cells that are of the class, or else of those that were taken for it.
  double share_right(size_t label, bool of_true) const {
    int64_t all = 0;
    for (size_t other = 0; other < classes; ++other)
      all += of_true ? cells[label * classes + other] : cells[other * classes + label];
    return all == 0 ? 0
                    : static_cast<double>(cells[label * (classes + 1)]) / static_cast<double>(all);
  }
  double accuracy() const {
    int64_t right = 0;
    for (size_t label = 0; label < classes; ++label) right += cells[label * (classes + 1)];
    return static_cast<double>(right) /
           static_cast<double>(std::accumulate(cells.begin(), cells.end(), int64_t{0}));
  }
  double balanced_accuracy() const {
    double sum = 0;
    for (size_t label = 0; label < classes; ++label) sum += share_right(label, true);
    return sum / static_cast<double>(classes);
  }
};

class Training {
 public:
  Training(Analysis& analysis, const Settings& settings)
      : analysis_(analysis), settings_(settings), fold_of_(analysis.local_cells()) {
    find_classes();
    settings.by ? deal_groups(*settings.by) : deal_cells();
    in_fold_.resize(folds_ * names_.size());
    for (size_t cell = 0; cell < class_of_.size(); ++cell) {
      if (class_of_[cell] >= 0) ++in_fold_[fold_of_[cell] * names_.size() + class_of_[cell]];
    }
    analysis.ranks.all_reduce(in_fold_, Communicator::Reduction::sum);
  }

  void run() {
    const View values =
        masked(analysis_.measured(analysis_.view), analysis_.var, settings_.mask_var);
    if (values.columns() == 0)
      throw UserError("train_classifier: no gene is left; loosen mask_var");
    Regression regression(analysis_, values, class_of_, fold_of_,
                          static_cast<int32_t>(names_.size()), folds_, !settings_.is_scaled,
                          "train_classifier");
    std::vector<Regression::Fit> fits;
    fits.reserve(folds_);
    for (int32_t fold = 0; fold < folds_; ++fold) fits.push_back(fit_without(fold));
    Regression::Fit whole = fit_without(-1);
    std::vector<Confusion> results;
    size_t best = 0;
    // Each C starts where the smaller one ended, and the last fit amid the best one's folds.
    for (const double c : settings_.c) {
      const int64_t passes = regression.solve(fits, c, kFoldTolerance, settings_.max_iter);
      results.push_back(confusion_of(regression.cross_predict(fits)));
      log::debug("train_classifier: C {} took {} passes", c, passes);
      if (results.size() > 1 &&
          results.back().balanced_accuracy() <= results[best].balanced_accuracy())
        continue;
      best = results.size() - 1;
      whole.coefficients.assign(fits[0].coefficients.size(), 0);
      for (const Regression::Fit& fit : fits)
        add_scaled(whole.coefficients, 1.0 / folds_, fit.coefficients);
    }
    const double c = settings_.c[best];
    const int64_t passes = regression.solve({&whole, 1}, c, kFinalTolerance, settings_.max_iter);
    if (!whole.converged)
      log::warn("train_classifier: stopped at max_iter ({}) before converging", settings_.max_iter);
    log::info("train_classifier: with C {:g}, {:.1f}% of the held-out cells are right", c,
              100 * results[best].accuracy());

    model::Classifier trained{names_, regression.map_of(whole)};
    trained.map.recipe = analysis_.fits.recipe_of(values);
    record_coefficients(values, whole, trained.map);
    record_scores(results, best);
    analysis_.entry(settings_.key())
        .set("C", Element::scalar(c))
        .set("objective", Element::scalar(whole.objective))
        .set("n_iter", Element::scalar(passes));
    analysis_.params(settings_.key()).set("folds", Element::scalar(int64_t{folds_}));
    analysis_.fits.add_classifier(settings_.labels, std::move(trained), analysis_.obs);
  }

 private:
  void find_classes() {
    const Mask& kept = *analysis_.view.cells();
    const Groups groups = Groups::by(*analysis_.obs.find(settings_.labels), analysis_.ranks);
    const std::vector<int64_t> sizes = groups.sizes(kept, analysis_.ranks);
    std::vector<int32_t> class_of_group(sizes.size(), -1);
    for (size_t group = 0; group < groups.names.size(); ++group) {
      const std::string& name = groups.names[group];
      if (sizes[group] == 0 || name.empty() || name == kUnknown) continue;
      class_of_group[group] = static_cast<int32_t>(names_.size());
      names_.push_back(name);
      sizes_.push_back(sizes[group]);
    }
    const int64_t cells = std::accumulate(sizes_.begin(), sizes_.end(), int64_t{0});
    if (names_.size() < 2 || 2 * std::ssize(names_) > cells) {
      throw UserError(
          "train_classifier: '{}' has {} in {}; choose a column with two or more, and several "
          "cells of each",
          settings_.labels, plural(std::ssize(names_), "label"), plural(cells, "cell"));
    }
    if (const int64_t rest = analysis_.count_cells(analysis_.view) - cells; rest > 0)
      log::info("train_classifier: leaving out {} without a label", plural(rest, "cell"));
    for (size_t cell = 0; cell < kept.size(); ++cell)
      class_of_.push_back(kept[cell] != 0 ? class_of_group[groups.of_cell[cell]] : -1);
    folds_ = static_cast<int32_t>(std::min(settings_.folds, cells));
  }

  // In turn, class after class, so that every fold has its share of each.
  void deal_cells() {
    std::vector<int64_t> own(names_.size()), next(names_.size());
    for (const int32_t label : class_of_) own[std::max(label, 0)] += label >= 0 ? 1 : 0;
    const std::vector<int64_t> of_ranks = analysis_.ranks.all_gather(own);
    std::exclusive_scan(sizes_.begin(), sizes_.end(), next.begin(), int64_t{0});
    for (size_t i = 0; i < analysis_.ranks.rank() * own.size(); ++i)
      next[i % own.size()] += of_ranks[i];
    for (size_t cell = 0; cell < class_of_.size(); ++cell) {
      if (class_of_[cell] >= 0)
        fold_of_[cell] = static_cast<int32_t>(next[class_of_[cell]]++ % folds_);
    }
  }

  // The largest group first, each to the smallest fold.
  void deal_groups(const std::string& by) {
    const Groups groups = Groups::by(*analysis_.obs.find(by), analysis_.ranks);
    const auto labelled = mapped(class_of_, [](int32_t label) { return uint8_t{label >= 0}; });
    const std::vector<int64_t> sizes = groups.sizes(labelled, analysis_.ranks);
    const int64_t present = std::ssize(sizes) - std::ranges::count(sizes, 0);
    if (present < 2) {
      throw UserError(
          "train_classifier: all labelled cells have the same '{}', so none can be held out; "
          "leave by out",
          by);
    }
    if (present < folds_) {
      log::info("train_classifier: '{}' has {} values, so there are that many folds", by, present);
      folds_ = static_cast<int32_t>(present);
    }
    std::vector<int32_t> order(sizes.size()), fold_of_group(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int32_t group) { return sizes[group]; });
    std::vector<int64_t> loads(folds_);
    for (const int32_t group : order) {
      const auto lightest = std::ranges::min_element(loads);
      *lightest += sizes[group];
      fold_of_group[group] = static_cast<int32_t>(lightest - loads.begin());
    }
    fold_of_ = mapped(groups.of_cell, [&](int32_t group) { return fold_of_group[group]; });
  }

  Regression::Fit fit_without(int32_t fold) const {
    std::vector<double> sizes(sizes_.begin(), sizes_.end());
    for (size_t label = 0; fold >= 0 && label < sizes.size(); ++label)
      sizes[label] -= static_cast<double>(in_fold_[fold * sizes.size() + label]);
    const double cells = std::accumulate(sizes.begin(), sizes.end(), 0.0);
    const auto present = static_cast<double>(std::ssize(sizes) - std::ranges::count(sizes, 0));
    const auto weight = [&](double size) {
      return settings_.class_weight == "balanced" && size > 0 ? cells / (present * size) : 1;
    };
    return {.held_out = fold, .class_weights = mapped(sizes, weight), .total_weight = cells};
  }

  Confusion confusion_of(const std::vector<int32_t>& guesses) const {
    Confusion confusion{names_.size(), std::vector<int64_t>(names_.size() * names_.size())};
    auto guess = guesses.begin();
    for (const int32_t label : class_of_) {
      if (label >= 0) ++confusion.cells[label * names_.size() + *guess++];
    }
    analysis_.ranks.all_reduce(confusion.cells, Communicator::Reduction::sum);
    return confusion;
  }

  // As scikit-learn's, for the scaled genes.
  void record_coefficients(const View& values, const Regression::Fit& fit,
                           const model::LinearMap& map) const {
    const size_t classes = names_.size();
    Array coefficients = Array::zeros(DType::f64, {analysis_.all_genes(), std::ssize(names_)});
    std::vector<double> intercept = map.offsets;
    for (int32_t column = 0; column < values.columns(); ++column) {
      const auto own = std::span(fit.coefficients).subspan(column * classes, classes);
      std::ranges::copy(own, &coefficients.as<double>()[values.genes()->gene_of[column] * classes]);
      if (settings_.is_scaled) add_scaled(intercept, -map.means[column], own);
    }
    analysis_.varm.set(settings_.key(), {std::move(coefficients)});
    analysis_.entry(settings_.key()).set("intercept", {Array::of(intercept)});
  }

  void record_scores(const std::vector<Confusion>& results, size_t best) const {
    Table scores, classes{.index = Strings(names_)};
    scores.with("C", settings_.c)
        .with("accuracy", mapped(results, &Confusion::accuracy))
        .with("balanced_accuracy", mapped(results, &Confusion::balanced_accuracy))
        .numbered();
    std::vector<double> precision, recall;
    for (size_t label = 0; label < names_.size(); ++label) {
      precision.push_back(results[best].share_right(label, false));
      recall.push_back(results[best].share_right(label, true));
    }
    classes.with("cells", sizes_).with("precision", precision).with("recall", recall);
    Array confusion = Array::of(results[best].cells);
    confusion.shape = {std::ssize(names_), std::ssize(names_)};
    analysis_.entry(settings_.key())
        .set("scores", {std::move(scores)})
        .set("classes", {std::move(classes)})
        .set("confusion", {std::move(confusion)});
  }

  Analysis& analysis_;
  const Settings& settings_;
  std::vector<std::string> names_;
  std::vector<int64_t> sizes_, in_fold_;
  std::vector<int32_t> class_of_, fold_of_;
  int32_t folds_ = 0;
};

}  // namespace

void train(Analysis& analysis, const Settings& settings) {
  Training(analysis, settings).run();
}

}  // namespace scpipe::classifier
