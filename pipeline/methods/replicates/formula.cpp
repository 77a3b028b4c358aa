#include "pipeline/methods/replicates/formula.hpp"

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/config/scalars.hpp"
#include "pipeline/methods/replicates/study.hpp"

namespace scpipe::replicates {
namespace {

// Donors 1, 2 and 3 are no measurements.
bool names_labels(const std::string& column) {
  const std::string name = "_" + lower_case(column);
  for (const char* word : {"donor", "patient", "subject", "individual", "mouse", "animal", "batch",
                           "plate", "lane", "pool", "replicate", "rep", "pair", "run", "site",
                           "sample", "library", "experiment", "id"}) {
    for (const char* ending : {"", "id", "_no", "_nr", "_num", "_number"}) {
      if (name.ends_with(fmt::format("_{}{}", word, ending))) return true;
    }
  }
  return false;
}

}  // namespace

void Formula::declare(Options& options) {
  options.add("sample", sample_, "The obs columns that name each cell's sample: its replicate")
      .required();
  options
      .add("design", design_,
           "Columns joined by +, as in \"~ donor + condition\"; factor(x) takes numbers as labels")
      .by_default("the contrast's column");
  options
      .add_custom(
          "contrast",
          {"list",
           [this](const ConfigNode& node, Mistakes& mistakes) { parse_contrast(node, mistakes); },
           nullptr, R"({"type": ["array", "string"]})"},
          "[COLUMN, LEVEL, CONTROL]; [COLUMN, CONTROL] for every level against it; "
          "[COLUMN] for the slope of a number; or a list of these")
      .required();
  options.add("min_cells", min_cells_, "A sample with fewer cells is left out").at_least(1);
}

void Formula::parse_contrast(const ConfigNode& node, Mistakes& mistakes) {
  using Kind = ConfigNode::Kind;
  if (node.kind == Kind::scalar) return wanted_.push_back({node.text});
  const auto are_all = [&](Kind kind) {
    return node.kind == Kind::list && !node.children.empty() &&
           std::ranges::all_of(node.children, [&](const ConfigNode& each) {
             // A control may well be called None.
             return each.kind == kind || (kind == Kind::scalar && each.text == "None");
           });
  };
  if (are_all(Kind::list)) {
    for (const ConfigNode& each : node.children) parse_contrast(each, mistakes);
  } else if (are_all(Kind::scalar) && node.children.size() <= 3) {
    Wanted& wanted = wanted_.emplace_back(Wanted{node.children[0].text});
    if (node.children.size() > 1) wanted.reference = node.children.back().text;
    if (node.children.size() > 2) wanted.level = node.children[1].text;
    if (wanted.level && wanted.level == wanted.reference)
      mistakes.add(node.place, stage_ + ": contrast compares a level with itself; name another");
  } else {
    mistakes.add(node.place, stage_ +
                                 ": contrast must be like [condition, treated, control], or "
                                 "[condition, control] for every level, or a list of these");
  }
}

void Formula::parse_design(const std::string& place, Mistakes& mistakes) {
  std::string_view rest = trimmed(design_ ? *design_ : std::string_view());
  if (rest.starts_with('~')) rest.remove_prefix(1);
  std::vector<std::string> parts(1);
  bool is_quoted = false, is_additive = true;
  for (const char letter : rest) {
    if (letter == '`') is_quoted = !is_quoted;
    if (letter == '+' && !is_quoted) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
    if (!is_quoted && std::string_view(":*/|^~").find(letter) != rest.npos) is_additive = false;
  }
  if (!is_additive) {
    return mistakes.add(
        place, stage_ +
                   ": design takes only columns joined by +. For an interaction, give each "
                   "combination a label in one column, or test within one of them; a name "
                   "with such signs goes in `backticks`");
  }
  for (const std::string& part : parts) {
    std::string_view name = trimmed(part);
    Term term;
    for (const std::string_view start : {"factor(", "as.factor(", "C("}) {
      if (!name.starts_with(start) || !name.ends_with(')')) continue;
      name = trimmed(name.substr(start.size(), name.size() - start.size() - 1));
      term.is_factor = true;
    }
    // With or without an intercept, a contrast is the same.
    if (name.empty() || name == "1" || name == "0") continue;
    term.column = name;
    std::erase(term.column, '`');
    if (!contains(mapped(terms_, &Term::column), term.column)) terms_.push_back(std::move(term));
  }
}

void Formula::check(const ConfigNode& node, Mistakes& mistakes) {
  if (node.find("sample") != nullptr && sample_.empty())
    mistakes.add(node.place_of("sample"), stage_ + ": sample must name an obs column");
  if (design_) parse_design(node.place_of("design"), mistakes);
  const bool is_given = !terms_.empty();
  for (const Wanted& wanted : wanted_) {
    auto term = std::ranges::find(terms_, wanted.column, &Term::column);
    if (term == terms_.end() && is_given) {
      mistakes.add(node.place_of("contrast"),
                   fmt::format("{}: the design lacks '{}'; add it there", stage_, wanted.column));
    }
    if (term == terms_.end()) term = terms_.insert(term, {wanted.column});
    term->is_factor |= wanted.reference.has_value();
  }
}

void Formula::plan(Plan& plan) {
  std::vector<std::string> columns = sample_;
  bool is_whole = !sample_.empty() && !wanted_.empty();
  for (const std::string& name : sample_) is_whole &= plan.need_samples("sample", name) != nullptr;
  for (Term& term : terms_) {
    columns.push_back(term.column);
    const auto column = plan.need_obs(design_ ? "design" : "contrast", term.column);
    is_whole &= column != nullptr;
    if (!column || term.is_factor) continue;
    term.is_factor = column->kind != Column::Kind::numeric || column->is_boolean();
    if (term.is_factor || is_float(column->values.type)) continue;
    term.is_factor =
        names_labels(term.column) && !contains(mapped(wanted_, &Wanted::column), term.column);
    log::info("{}: '{}' counts as {}", stage_, term.column,
              term.is_factor ? "labels"
                             : fmt::format("a number; factor({}) takes it as labels", term.column));
  }
  for (const Wanted& wanted : wanted_) {
    if (wanted.reference || !std::ranges::find(terms_, wanted.column, &Term::column)->is_factor)
      continue;
    plan.mistake("contrast", fmt::format("'{0}' holds labels, so name its control: [{0}, CONTROL]",
                                         wanted.column));
  }
  if (is_whole) {
    plan.before_reading(columns, [this](Analysis& analysis, bool may_drop_cells) {
      try {
        Study(*this, analysis).require_a_test();
      } catch (const MixedSample&) {
        if (!may_drop_cells) throw;
      }
    });
  }
  plan.holds_for_each_cell<int32_t>(4);
}

std::string Formula::text() const {
  return fmt::format("~ {}", fmt::join(mapped(terms_, &Term::column), " + "));
}

std::string Formula::contrasts_text() const {
  const auto spelled = [](const Wanted& wanted) {
    if (!wanted.reference) return "the slope of " + wanted.column;
    return fmt::format("{} against {}", wanted.level.value_or("each " + wanted.column),
                       *wanted.reference);
  };
  return fmt::format("{}", fmt::join(mapped(wanted_, spelled), " and "));
}

std::vector<Product::Param> Formula::params() const {
  return {"sample", {"design", Element::text(text())}, "min_cells"};
}

}  // namespace scpipe::replicates
