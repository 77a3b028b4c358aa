#include "pipeline/methods/replicates/study.hpp"

#include <fmt/ranges.h>

#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/config/scalars.hpp"
#include "pipeline/methods/combinations.hpp"

namespace scpipe::replicates {

Study::Study(const Formula& formula, const Analysis& analysis) : formula_(formula) {
  const Combinations samples =
      Combinations::of(analysis.obs, formula.sample(), analysis.ranks, analysis.view.cells().get());
  names_ = samples.names();
  sample_of_ = samples.of_cell;
  for (const Formula::Term& term : formula.terms()) terms_.push_back(covariate(term, analysis));
  leave_out_incomplete_samples(analysis);

  for (const Formula::Wanted& wanted : formula.wanted()) {
    const size_t term = std::ranges::find(formula.terms(), wanted.column, &Formula::Term::column) -
                        formula.terms().begin();
    const auto add = [&](Comparison comparison) {
      if (!contains(mapped(comparisons_, &Comparison::name), comparison.name))
        comparisons_.push_back(std::move(comparison));
    };
    if (!wanted.reference) {
      add({wanted.column, term});
      continue;
    }
    const std::vector<std::string>& levels = terms_[term].levels;
    const int32_t reference = level_named(term, *wanted.reference);
    const int32_t only = wanted.level ? level_named(term, *wanted.level) : -1;
    for (int32_t level = 0; level < std::ssize(levels); ++level) {
      if (level == reference || (only >= 0 && level != only)) continue;
      add({fmt::format("{}_{}_vs_{}", wanted.column, levels[level], levels[reference]), term, level,
           reference});
    }
  }
  if (comparisons_.empty()) {
    throw UserError("{}: all samples have the same '{}', so there is nothing to compare",
                    formula.stage(), formula.wanted()[0].column);
  }
}

Study::Covariate Study::covariate(const Formula::Term& term, const Analysis& analysis) const {
  const Column& column = *analysis.obs.find(term.column);
  Covariate found;
  Combinations levels;
  if (term.is_factor) {
    levels =
        Combinations::of(analysis.obs, {term.column}, analysis.ranks, analysis.view.cells().get());
    found.levels = levels.names();
  }
  // A sample's cells agree if the least and the most of their values' bits do.
  std::vector<int64_t> least(names_.size(), INT64_MAX), most(names_.size(), INT64_MIN);
  for (size_t cell = 0; cell < sample_of_.size(); ++cell) {
    const int32_t sample = sample_of_[cell];
    if (sample < 0) continue;
    double value = NAN;
    if (!column.is_missing(cell))
      value = term.is_factor ? levels.of_cell[cell] : column.values.number(cell) + 0.0;
    const auto bits = std::bit_cast<int64_t>(std::isfinite(value) ? value : double{NAN});
    least[sample] = std::min(least[sample], bits), most[sample] = std::max(most[sample], bits);
  }
  analysis.ranks.all_reduce(least, Communicator::Reduction::min);
  analysis.ranks.all_reduce(most, Communicator::Reduction::max);
  const auto shown = [&](int64_t bits) {
    const auto value = std::bit_cast<double>(bits);
    if (std::isnan(value)) return std::string("none");
    return term.is_factor ? "'" + found.levels[static_cast<size_t>(value)] + "'"
                          : number_text(value);
  };
  for (size_t sample = 0; sample < names_.size(); ++sample) {
    found.values.push_back(std::bit_cast<double>(least[sample]));
    if (least[sample] == most[sample]) continue;
    throw MixedSample(
        "{0}: '{1}' varies inside sample '{2}', whose cells have {3} and {4}, and a sample can "
        "have only one. If those are separate samples, write sample: [{5}, {1}]; else leave it out "
        "of "
        "the design, or first drop the cells that differ",
        formula_.stage(), term.column, names_[sample], shown(least[sample]), shown(most[sample]),
        fmt::join(formula_.sample(), ", "));
  }
  return found;
}

void Study::leave_out_incomplete_samples(const Analysis& analysis) {
  std::vector<int32_t> place(names_.size(), -1);
  int32_t kept = 0;
  for (size_t sample = 0; sample < names_.size(); ++sample) {
    if (std::ranges::any_of(terms_, [&](auto& term) { return std::isnan(term.values[sample]); }))
      continue;
    for (Covariate& term : terms_) term.values[kept] = term.values[sample];
    names_[kept] = std::string(names_[sample]);
    place[sample] = kept++;
  }
  names_.resize(kept);
  for (Covariate& term : terms_) term.values.resize(kept);
  for (int32_t& sample : sample_of_) sample = sample < 0 ? -1 : place[sample];
  left_out_ = analysis.ranks.sum(count_kept(*analysis.view.cells()) - std::ssize(sample_of_) +
                                 std::ranges::count(sample_of_, -1));
}

void Study::warn_of_cells_left_out() const {
  if (left_out_ == 0) return;
  log::warn("{}: leaving out {} without a sample, or without a value for the design",
            formula_.stage(), plural(left_out_, "cell"));
}

int32_t Study::level_named(size_t term, const std::string& name) const {
  const std::vector<std::string>& levels = terms_[term].levels;
  auto found = std::ranges::find(levels, name);
  // The config's 0 and true are the column's 0.0 and True.
  if (found == levels.end()) {
    found = std::ranges::find_if(levels, [&](const std::string& level) {
      return (parse_number(name) && parse_number(name) == parse_number(level)) ||
             (parse_boolean(name) && parse_boolean(name) == parse_boolean(level));
    });
  }
  if (found != levels.end()) return static_cast<int32_t>(found - levels.begin());
  throw UserError("{}: no cell has '{}' as its '{}'; {}", formula_.stage(), name,
                  formula_.terms()[term].column, suggest(name, levels));
}

Table Study::table() const {
  Table table{.index = Strings(names_)};
  for (size_t term = 0; term < terms_.size(); ++term) {
    const Covariate& own = terms_[term];
    const std::string& name = formula_.terms()[term].column;
    if (own.levels.empty()) {
      table.with(name, own.values);
    } else {
      table.with(name, mapped(own.values, [&](double code) { return own.levels[size_t(code)]; }));
    }
  }
  return table;
}

std::string Study::fault_of_sides(const Comparison& comparison, const Test& test) const {
  if (comparison.level < 0) return test.side.size() < 3 ? "a slope needs 3 samples" : "";
  if (test.side.size() >= 2 && test.other_side.size() >= 2) return {};
  const std::vector<std::string>& levels = terms_[comparison.term].levels;
  return fmt::format("'{}' has {} and '{}' has {}, and each needs 2 replicates",
                     levels[comparison.level], plural(std::ssize(test.side), "sample"),
                     levels[comparison.reference], test.other_side.size());
}

// Each column carries the comparisons' factors below its samples. A column that the others give
// must have the factors that they give too, or else that comparison is confounded.
Study::Model Study::model_for(const std::vector<int32_t>& samples) const {
  const size_t count = samples.size();
  const auto value = [&](size_t term, size_t place) { return terms_[term].values[samples[place]]; };
  const auto present_levels = [&](size_t term) {
    std::vector<double> levels(count);
    for (size_t place = 0; place < count; ++place) levels[place] = value(term, place);
    std::ranges::sort(levels);
    levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
    return levels;
  };
  Model model{{.level_of = std::vector<int32_t>(count)}, std::vector<Test>(comparisons_.size())};
  glm::Design& design = model.design;
  size_t absorbed = terms_.size();
  std::vector<double> levels{0};
  for (size_t term = 0; term < terms_.size(); ++term) {
    if (terms_[term].levels.empty() || present_levels(term).size() <= levels.size()) continue;
    absorbed = term, levels = present_levels(term);
  }
  design.levels = static_cast<int32_t>(levels.size());
  const auto level_of = [&](double code) {
    return std::min(static_cast<int32_t>(std::ranges::lower_bound(levels, code) - levels.begin()),
                    design.levels - 1);
  };
  std::vector<double> sizes(levels.size());
  for (size_t place = 0; place < count; ++place) {
    if (absorbed < terms_.size()) design.level_of[place] = level_of(value(absorbed, place));
    ++sizes[design.level_of[place]];
  }
  for (size_t index = 0; index < comparisons_.size(); ++index) {
    const Comparison& comparison = comparisons_[index];
    Test& test = model.tests[index];
    for (int32_t place = 0; place < std::ssize(samples); ++place) {
      const double own = value(comparison.term, place);
      if (comparison.level < 0 || own == comparison.level) test.side.push_back(place);
      if (comparison.level >= 0 && own == comparison.reference) test.other_side.push_back(place);
    }
    test.fault = fault_of_sides(comparison, test);
    if (comparison.term == absorbed)
      test.contrast = {level_of(comparison.level), level_of(comparison.reference)};
  }

  const auto slope_factor = [&](size_t term) {
    const std::vector<double> present = present_levels(term);
    return present.size() > 1 ? 1 / (present.back() - present.front()) : 1;
  };
  std::vector<std::vector<double>> columns, basis;
  const auto offer = [&](size_t term, const std::vector<double>& column) {
    std::vector<double> rest = column, means(levels.size());
    for (size_t place = 0; place < count; ++place)
      means[design.level_of[place]] += column[place] / sizes[design.level_of[place]];
    for (size_t place = 0; place < count; ++place) rest[place] -= means[design.level_of[place]];
    for (size_t index = 0; index < comparisons_.size(); ++index) {
      const glm::Contrast& contrast = model.tests[index].contrast;
      rest[count + index] -= means[contrast.level] - means[contrast.reference];
    }
    const auto in_samples = std::span(rest).first(count);
    for (const std::vector<double>& unit : basis)
      add_scaled(rest, -dot(in_samples, std::span(unit).first(count)), unit);
    if (const double length = std::sqrt(dot(in_samples, in_samples)); length > 1e-6) {
      basis.push_back(mapped(rest, [&](double each) { return each / length; }));
      return columns.push_back(column);
    }
    for (size_t index = 0; index < comparisons_.size(); ++index) {
      const size_t own = comparisons_[index].term;
      // The factor of a slope is one over its range, which may be any.
      const double largest = comparisons_[index].level < 0 ? slope_factor(own) : 1;
      if (std::abs(rest[count + index]) <= 1e-6 * largest || !model.tests[index].fault.empty())
        continue;
      std::vector<std::string> others = mapped(formula_.terms(), &Formula::Term::column);
      others.erase(others.begin() + static_cast<ptrdiff_t>(own));
      if (term != own) others = {formula_.terms()[term].column};
      model.tests[index].fault =
          others.empty() ? "all samples have the same value"
                         : fmt::format(
                               "'{}' is confounded with '{}', so their effects can't be "
                               "told apart",
                               formula_.terms()[own].column, fmt::join(others, "' or '"));
    }
  };
  for (size_t term = 0; term < terms_.size() && count > 0; ++term) {
    if (term == absorbed) continue;
    const std::vector<double> present = present_levels(term);
    const bool is_number = terms_[term].levels.empty();
    const double range = 1 / slope_factor(term);
    for (size_t level = is_number ? 0 : 1; level < (is_number ? 1 : present.size()); ++level) {
      const auto coded = [&](double own) {
        return is_number ? (own - present.front()) / range : (own == present[level] ? 1.0 : 0.0);
      };
      std::vector<double> column(count);
      for (size_t place = 0; place < count; ++place) column[place] = coded(value(term, place));
      for (const Comparison& each : comparisons_) {
        const double factor = is_number ? 1 / range : coded(each.level) - coded(each.reference);
        column.push_back(each.term == term ? factor : 0);
      }
      offer(term, column);
    }
  }

  design.width = static_cast<int32_t>(columns.size());
  for (size_t place = 0; place < count; ++place) {
    for (const std::vector<double>& column : columns) design.others.push_back(column[place]);
  }
  for (size_t index = 0; index < comparisons_.size(); ++index) {
    Test& test = model.tests[index];
    test.contrast.factors =
        mapped(columns, [&](const auto& column) { return column[count + index]; });
    if (!test.fault.empty() || design.freedom() > 0) continue;
    test.fault = fmt::format("the design has {} coefficients for {}, which leaves no replicates",
                             design.columns(), plural(std::ssize(samples), "sample"));
  }
  return model;
}

void Study::tell_of_unlabelled(std::span<const int32_t> group_of,
                               const std::vector<std::string>& columns, Communicator& ranks) const {
  int64_t cells = 0;
  for (size_t cell = 0; cell < group_of.size(); ++cell)
    cells += sample_of_[cell] >= 0 && group_of[cell] < 0 ? 1 : 0;
  cells = ranks.sum(cells);
  if (cells == 0) return;
  log::warn("{}: leaving out {} with no '{}'", formula_.stage(), plural(cells, "cell"),
            fmt::join(columns, "' or no '"));
}

void Study::require_a_test() const {
  std::vector<int32_t> all(samples());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<Test> tests = model_for(all).tests;
  // Among all levels against a control, some may lack their replicates.
  const bool takes_any = std::ranges::any_of(formula_.wanted(), [](const Formula::Wanted& wanted) {
    return wanted.reference && !wanted.level;
  });
  if (takes_any && contains(mapped(tests, &Test::fault), "")) return;
  for (size_t index = 0; index < tests.size(); ++index) {
    const std::string& fault = tests[index].fault;
    if (fault.empty()) continue;
    throw UserError(
        "{}: {} can't be tested: {}. {}", formula_.stage(), comparisons_[index].name, fault,
        fault.find("confounded") != fault.npos
            ? "Leave the other column out of the design, and know that the result "
              "includes its effect"
            : "Cells are not replicates: sample must name what was treated or collected "
              "independently, such as each donor's sample of each condition");
  }
}

}  // namespace scpipe::replicates
