#include <algorithm>
#include <cmath>
#include <future>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/covariance.hpp"
#include "pipeline/methods/gene_mask.hpp"

namespace scpipe {
namespace pca {
namespace {

constexpr int64_t kUsualComponents = 50;

struct Settings {
  std::optional<int64_t> n_comps;
  bool zero_center = true;
  std::optional<std::string> mask_var;
  std::optional<std::string> key_added;
  std::string fingerprint;

  std::string obsm_key() const { return key_added.value_or("X_pca"); }
  std::string uns_key() const { return key_added.value_or("pca"); }
};

// What the decomposition hands to the projection.
struct Basis {
  View rest;
  Matrix vectors;
  std::vector<double> shift;
  std::future<Array> scores;  // zeroed in the background, since that many page faults take a while
};

std::string too_many_components(int64_t components, int64_t cells, int64_t genes) {
  return fmt::format("n_comps is {}, but {} cells by {} genes have at most {}; lower it",
                     components, cells, genes, std::min(cells, genes));
}

// As scikit-learn does: each component's largest loading is positive.
void fix_signs(Matrix& vectors) {
  for (int64_t j = 0; j < vectors.columns; ++j) {
    const std::span<double> vector = vectors.column(j);
    const double largest = *std::max_element(
        vector.begin(), vector.end(), [](double a, double b) { return std::abs(a) < std::abs(b); });
    if (largest >= 0) continue;
    for (double& loading : vector) loading = -loading;
  }
}

class Decompose final : public Step {
 public:
  Decompose(const Settings& settings, Basis& basis) : settings_(settings), basis_(basis) {}

  std::vector<View> prepare(Analysis& analysis) override {
    const View view = masked(analysis.measured(analysis.view), analysis.var, settings_.mask_var);
    recipe_ = analysis.fits.recipe_of(view);
    const int64_t columns = view.columns();
    const int64_t cells = analysis.count_cells(view);
    components_ = settings_.n_comps.value_or(std::min({kUsualComponents, cells - 1, columns - 1}));
    if (cells < 2 || columns == 0 || components_ < 1) {
      throw UserError("pca: {} cells by {} {}genes are too few; loosen the stages before it", cells,
                      columns, settings_.mask_var ? *settings_.mask_var + " " : "");
    }
    if (components_ > std::min(cells, columns)) {
      throw UserError("pca: {}", too_many_components(components_, cells, columns));
    }

    room_ = analysis.store.reserve(workspace(columns, components_),
                                   fmt::format("pca on {} genes", with_commas(columns)));
    if (is_direct(columns, components_))
      gram_.emplace(analysis.backend, triangle_offset(columns, columns));
    basis_.rest = moments_.emplace(analysis, view).view();
    basis_.scores = std::async(std::launch::async, Array::zeros, DType::f32,
                               std::vector{count_kept(*view.cells()), components_}, 1);
    return {basis_.rest};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    moments_->visit(visit, views[0]);
    if (gram_) visit.lane().gram(visit.rows(views[0]), gram_->target());
  }

  void finish(Analysis& analysis) override {
    const Moments moments = moments_->reduce(analysis.ranks).front();
    const Scatter scatter(moments, settings_.zero_center);
    Eigenpairs pairs = gram_ ? scatter.solve_directly(analysis, gram_, components_)
                             : scatter.solve_by_iterating(analysis, basis_.rest, components_);
    fix_signs(pairs.vectors);
    record_loadings(analysis, pairs.vectors);
    record_variances(analysis, pairs, moments);
    record_fit(analysis, pairs.vectors, moments);

    std::vector<double> origin = moments.background;  // what a row of zeros in `rest` stands for
    for (size_t column = 0; column < origin.size() && settings_.zero_center; ++column) {
      origin[column] -= moments.mean(column);
    }
    for (int64_t j = 0; j < components_; ++j)
      basis_.shift.push_back(dot(origin, pairs.vectors.column(j)));
    basis_.vectors = std::move(pairs.vectors);
  }

 private:
  void record_loadings(Analysis& analysis, const Matrix& vectors) const {
    Array loadings = Array::zeros(DType::f64, {analysis.all_genes(), components_});
    for (int64_t column = 0; column < vectors.rows; ++column) {
      double* row = &loadings.as<double>()[basis_.rest.genes()->gene_of[column] * components_];
      for (int64_t j = 0; j < components_; ++j) row[j] = vectors(column, j);
    }
    analysis.varm.set(settings_.key_added.value_or("PCs"), {std::move(loadings)});
  }

  void record_fit(Analysis& analysis, const Matrix& vectors, const Moments& moments) {
    model::LinearMap map{std::move(recipe_), vectors.transposed().values};
    for (int64_t column = 0; column < vectors.rows; ++column)
      map.means.push_back(moments.mean(column));
    for (int64_t j = 0; j < components_; ++j)
      map.offsets.push_back(settings_.zero_center ? 0 : dot(map.means, vectors.column(j)));
    analysis.fits.projections[settings_.obsm_key()] = {settings_.fingerprint, std::move(map)};
  }

  // scikit-learn's PCA divides by n - 1, and its TruncatedSVD by n.
  void record_variances(Analysis& analysis, const Eigenpairs& pairs, const Moments& moments) const {
    const auto cells = static_cast<double>(moments.cells);
    const double divisor = settings_.zero_center ? cells - 1 : cells;
    double total = 0;
    std::vector<double> means;
    for (size_t column = 0; column < moments.sums.size(); ++column) {
      total += moments.variance(column) * (cells - 1) / divisor;
      means.push_back(moments.mean(column));
    }
    std::vector<double> variances, ratios;
    for (int64_t j = 0; j < components_; ++j) {
      const double mean = settings_.zero_center ? 0 : dot(means, pairs.vectors.column(j));
      variances.push_back(std::max(0.0, pairs.values[j] / divisor - mean * mean));
      ratios.push_back(total > 0 ? variances.back() / total : 0);
    }
    analysis.entry(settings_.uns_key())
        .set("variance", {Array::of(variances)})
        .set("variance_ratio", {Array::of(ratios)});
  }

  const Settings& settings_;
  Basis& basis_;
  int64_t components_ = 0;
  model::Recipe recipe_;
  BlockStore::Reservation room_;
  std::optional<GeneMoments> moments_;
  std::optional<ExactSums> gram_;
};

class Project final : public Step {
 public:
  Project(const Settings& settings, Basis& basis) : settings_(settings), basis_(basis) {}

  std::vector<View> prepare(Analysis& analysis) override {
    vectors_ = analysis.backend.upload(basis_.vectors.transposed().values);
    shift_ = analysis.backend.upload(basis_.shift);
    kept_before_ = kept_before_blocks(analysis.store.blocks(), *basis_.rest.cells());
    analysis.cut_obsm();
    scores_ = basis_.scores.get();
    return {basis_.rest};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    const auto width = static_cast<int32_t>(scores_.shape[1]);
    const auto scores = visit.lane().project(visit.rows(views[0]), vectors_.as<double>(), width,
                                             shift_.as<double>());
    std::copy(scores.begin(), scores.end(),
              scores_.as<float>().begin() + kept_before_[visit.index()] * width);
  }

  void finish(Analysis& analysis) override {
    analysis.obsm.set(settings_.obsm_key(), {std::move(scores_)});
    basis_ = {};
  }

 private:
  const Settings& settings_;
  Basis& basis_;
  Buffer vectors_, shift_;
  std::vector<int64_t> kept_before_;
  Array scores_;
};

class Pca final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("n_comps", settings_.n_comps, "How many components")
        .by_default("50, or one less than the cells or genes if that is fewer")
        .at_least(1);
    options.add("zero_center", settings_.zero_center, "Centre the genes; false is a truncated SVD");
    options
        .add("mask_var", settings_.mask_var,
             "A boolean var column of the genes to use; null takes all")
        .by_default("highly_variable, if var has it");
    options.add("use_highly_variable", use_highly_variable_, "scanpy's older way to set mask_var");
    options.add("key_added", settings_.key_added,
                "The key in obsm, varm and uns, in place of X_pca, PCs and pca");
    options
        .add("svd_solver", svd_solver_, "Accepted for scanpy's sake: the result is exact with any")
        .one_of({"auto", "arpack", "covariance_eigh", "full", "randomized"});
    options.add("random_state", random_state_,
                "Accepted for scanpy's sake: the result is not random");
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    const bool mask_given = node.find("mask_var") != nullptr;
    if (mask_given && !settings_.mask_var && !use_highly_variable_) use_highly_variable_ = false;
    if (settings_.mask_var && use_highly_variable_) {
      mistakes.add(node.place_of("mask_var"),
                   "pca: give mask_var or use_highly_variable, not both");
    }
  }

  void plan(Plan& plan) override {
    const Forecast& forecast = plan.forecast;
    plan.values.present("", Transform::none);
    settings_.fingerprint = plan.fingerprint();
    if (!settings_.mask_var &&
        use_highly_variable_.value_or(forecast.var.find("highly_variable") != nullptr)) {
      settings_.mask_var = "highly_variable";
    }
    use_highly_variable_.reset();  // mask_var now says it all, also in the recorded config
    std::optional<int64_t> genes = forecast.likely_genes;
    need_gene_mask(plan, settings_.mask_var);
    if (settings_.mask_var) {
      genes = settings_.mask_var == "highly_variable" ? forecast.variable_genes : std::nullopt;
    }
    const int64_t components = settings_.n_comps.value_or(kUsualComponents);
    if (settings_.n_comps > std::min(forecast.most_cells, forecast.most_genes)) {
      plan.mistake("n_comps",
                   too_many_components(components, forecast.most_cells, forecast.most_genes));
      return;
    }
    if (genes) genes = std::min(*genes, forecast.most_genes);
    // No mistake yet, since ties at the cut can add genes.
    if (genes && settings_.n_comps > *genes) {
      plan.warn("n_comps", fmt::format("n_comps is {}, and only {} genes are to be chosen, so it "
                                       "will fail; lower it, or raise n_top_genes",
                                       components, *genes));
    }
    plan.holds({.host = (forecast.most_genes + 2 * genes.value_or(0)) * components *
                        int64_t{sizeof(double)}});
    if (genes) plan.works_in(workspace(*genes, components));

    plan_gram_buffers(plan, genes.value_or(forecast.most_genes));
    plan.add(std::make_unique<Decompose>(settings_, basis_),
             {.visits = Schedule::Visits::matrix,
              .starts_pass = true,
              .ends_pass = true,
              .iterates = !is_direct(genes.value_or(forecast.most_genes), components)});
    plan.add(std::make_unique<Project>(settings_, basis_), {.visits = Schedule::Visits::matrix});
    plan.makes({.kind = Product::Kind::embedding,
                .name = settings_.obsm_key(),
                .width = components,
                .uns = settings_.uns_key(),
                .params = {"zero_center",
                           "mask_var",
                           {"use_highly_variable",
                            Element::scalar(settings_.mask_var == "highly_variable")}}});
    plan.makes({Product::Kind::loadings, settings_.key_added.value_or("PCs")});
    plan.describe(fmt::format(
        "{} {} were computed exactly from {}.",
        settings_.n_comps ? fmt::format("The first {}", components)
                          : fmt::format("Up to {}", components),
        settings_.zero_center ? "principal components" : "singular vectors",
        !settings_.mask_var ? "all genes"
                            : (settings_.mask_var == "highly_variable"
                                   ? "the variable genes"
                                   : fmt::format("the genes marked {}", *settings_.mask_var))));
  }

 private:
  Settings settings_;
  std::optional<bool> use_highly_variable_;
  std::optional<std::string> svd_solver_;
  std::optional<int64_t> random_state_;
  Basis basis_;
};

}  // namespace
}  // namespace pca

std::unique_ptr<Stage> make_pca() {
  return std::make_unique<pca::Pca>();
}

}  // namespace scpipe
