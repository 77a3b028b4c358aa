#include "pipeline/stages/qc_metrics/qc_vars.hpp"

#include <algorithm>
#include <functional>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/config/options.hpp"

namespace scpipe {
namespace {

// What the user probably meant, where a pattern matches nothing.
std::string what_would_match(const QcVar& empty, const Table& var) {
  const std::string& expression = empty.pattern->expression();
  std::vector<std::string> columns{""};
  for (const Table::Entry& entry : var.columns) {
    if (entry.column->kind != Column::Kind::numeric) columns.push_back(entry.name);
  }
  for (const std::string& tried : {expression, "(?i)" + expression}) {
    for (const std::string& column : columns) {
      const int64_t count = count_kept(QcVar{empty.name, Pattern(tried), column}.genes(var));
      if (count == 0) continue;
      return column.empty() ? fmt::format("\"{}\" would match {}", tried, count)
                            : fmt::format("{{column: {}, match: \"{}\"}} would match {}", column,
                                          tried, count);
    }
  }
  return fmt::format("the genes have names like '{}'; change the expression, or remove it",
                     var.index.empty() ? "" : var.index[0]);
}

}  // namespace

Mask QcVar::genes(const Table& var) const {
  const std::shared_ptr<const Column> source = var.find(pattern ? column : name);
  Mask in_set(var.index.size());
  for (size_t gene = 0; gene < in_set.size(); ++gene) {
    if (pattern && column.empty()) {
      in_set[gene] = pattern->matches(var.index[gene]) ? 1 : 0;
    } else if (!source->is_missing(gene)) {
      in_set[gene] =
          (pattern ? pattern->matches(source->to_text(gene)) : source->values.number(gene) != 0)
              ? 1
              : 0;
    }
  }
  return in_set;
}

std::optional<std::string> QcVar::plan(Plan& plan, const Reading& reading) const {
  const Table& var = plan.forecast.var;
  if (const std::string& used = pattern ? column : name;
      reading.has_raw_genes && plan.forecast.partial_var.contains(used)) {
    plan.mistake("qc_vars", fmt::format("the counts are in raw, whose var has no column '{}'; "
                                        "match the genes' names, as in {{mt: \"^MT-\"}}",
                                        used));
  }
  if (!pattern) {
    const auto source = plan.need_var("qc_vars", name);
    if (source && !source->is_boolean()) {
      plan.mistake("qc_vars", fmt::format("var's column '{}' is not boolean; to match gene names, "
                                          "write qc_vars: {{{}: EXPRESSION}}",
                                          name, name));
    }
    return std::nullopt;
  }
  const auto source = column.empty() ? nullptr : plan.need_var("qc_vars", column);
  const bool known_now = column.empty() || (source && source->size() == var.index.size());
  std::optional<std::string> reason;
  if (known_now && count_kept(genes(var)) == 0) {
    reason = fmt::format("qc_vars' \"{}\" matches no gene; {}", pattern->expression(),
                         what_would_match(*this, var));
  } else if (const auto marks = var.find(kUnmeasuredColumn);
             known_now && marks && marks->is_boolean()) {
    if (std::ranges::equal(genes(var), marks->values.as<uint8_t>(), std::less_equal())) {
      reason = fmt::format(
          "qc_vars' \"{}\" matches only genes that some shard lacks; filter the shards one by one, "
          "or remove it",
          pattern->expression());
    }
  }
  if (reason) log::warn("qc_metrics: {}", *reason);
  plan.makes_var(name, DType::boolean);
  return reason;
}

std::vector<QcVar> parse_qc_vars(const ConfigNode& node, Mistakes& mistakes) {
  using Kind = ConfigNode::Kind;
  if (node.kind == Kind::scalar) return {{node.text}};
  std::vector<QcVar> sets;
  for (const ConfigNode& entry : node.children) {
    if (node.kind == Kind::list && entry.kind == Kind::scalar) {
      sets.push_back({entry.text});
      continue;
    }
    if (node.kind == Kind::list || entry.kind == Kind::list || entry.kind == Kind::null) {
      mistakes.add(entry.place,
                   "qc_metrics: qc_vars is a map such as {mt: \"^MT-\"}, or a list of "
                   "boolean var columns");
      continue;
    }
    QcVar set{entry.key};
    std::string expression = entry.text;
    if (entry.kind == Kind::map) {
      Options options;
      options.add("column", set.column, "");
      options.add("match", expression, "").required();
      options.parse(entry, "qc_vars." + entry.key, mistakes);
    }
    try {
      set.pattern.emplace(expression);
      sets.push_back(std::move(set));
    } catch (const UserError& error) {
      mistakes.add(entry.place, fmt::format("qc_metrics: qc_vars.{}: {}", entry.key, error.what()));
    }
  }
  return sets;
}

}  // namespace scpipe
