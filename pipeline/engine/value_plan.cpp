#include "pipeline/engine/value_plan.hpp"

#include <utility>

#include "core/log.hpp"
#include "pipeline/engine/plan.hpp"

namespace scpipe {
namespace {

constexpr const char* kMadeNegative =
    "scale or regress_out has made the values negative; move it before scale and regress_out";

}  // namespace

ValuePlan::ValuePlan(Plan& plan, const Input& input)
    : plan_(plan),
      sources_(input.sources()),
      too_few_genes_(input.genes().too_few),
      present_(sources_.all[0].content) {}

bool ValuePlan::counts_have_more_genes() const {
  return sources_.counts && sources_.all[*sources_.counts].has_raw_genes && !has_raw_genes();
}

Reading ValuePlan::stored(int source, Genes genes) const {
  const Source& found = sources_.all[source];
  return {.source = source,
          .genes = genes,
          .has_raw_genes = found.has_raw_genes,
          .content = found.content};
}

Reading ValuePlan::made(bool before_scaling, Genes genes) const {
  before_scaling = before_scaling && before_scaling_;
  // Only the present genes have been scaled.
  return {.before_scaling = before_scaling,
          .genes = before_scaling_ && !before_scaling ? Genes::present : genes,
          .has_raw_genes = has_raw_genes(),
          .content = before_scaling ? before_scaling_.value_or(present_) : present_};
}

Reading ValuePlan::grant(std::string_view option, const Reading& reading) {
  const int number = reading.source.value_or(source_);
  const Source& source = sources_.all[number];
  if (reading.content.kind == ValueKind::mixed) {
    const char* remedy = sources_.counts
                             ? "put normalize_total and log1p first, which start from the counts"
                             : "give the counts of all cells, or leave a file out";
    plan_.mistake(
        option,
        sources_.disagreement.empty()
            ? fmt::format("{}; {}", source.example, remedy)
            : fmt::format(
                  "{}; {}. If the files do hold one kind of values, say which with input.values",
                  sources_.disagreement, remedy));
  } else if (reading.content.is_subset && reading.genes != Genes::present) {
    plan_.mistake(option,
                  fmt::format("it needs all of a cell's genes, and the input's {} has only a "
                              "subset, such as the variable ones. Start from a file with all "
                              "genes; for tests and scores, a raw from output.keep_raw will do. If "
                              "these are all the genes that were measured, set input.subset: false",
                              source.place));
  } else if (has_raw_genes() && !source.has_raw_genes) {
    plan_.mistake(option, fmt::format("the input's {} lacks genes that the stages before took from "
                                      "raw; start from a file with the counts of all genes",
                                      source.place));
  } else if (!too_few_genes_.empty() && plan_.is_at_a_stage()) {
    plan_.mistake(option, std::exchange(too_few_genes_, {}));
  }
  if (number != 0 && !read_[number])
    log::info("{} reads {} from {}", plan_.labels().back(), source.content.text(), source.place);
  read_.set(number);
  relied_on_.set(number);
  return reading;
}

void ValuePlan::require_steps_before(std::string_view option, Transform next,
                                     const Content& content) {
  if (content.lacks().before(next).empty()) return;
  plan_.mistake(option,
                fmt::format("the run that wrote the input also had {}, but it left {}. Repeat {} "
                            "first; to work on the values as they are, set input.values: {}",
                            content.lacks().text(), content.text(),
                            content.lacks().before(next).text(), name_of(content.kind)));
}

Reading ValuePlan::counts(std::string_view option, Genes genes) {
  if (sources_.counts) return grant(option, stored(*sources_.counts, genes));
  if (plan_.forecast.has_matrix)
    plan_.mistake(option, "it needs the counts, and they are gone: " + sources_.without_counts);
  return stored(0, genes);
}

std::optional<Reading> ValuePlan::find_unscaled(Genes genes) const {
  const Reading own = made(true, genes);
  const bool is_usable = own.content.kind <= ValueKind::logged;
  // A stage's own normalising is newer than raw, but its scaling isn't.
  const bool is_as_stored = source_ == 0 && !is_renormalised_;
  if (is_as_stored && sources_.unscaled > 0 && (genes != Genes::present || !is_usable))
    return stored(sources_.unscaled.value_or(0), genes);
  return is_usable || own.content.kind == ValueKind::mixed ? std::optional(own) : std::nullopt;
}

std::optional<Reading> ValuePlan::unscaled_if_any() const {
  const std::optional<Reading> found = find_unscaled(Genes::all);
  return found && found->content.kind != ValueKind::mixed ? found : std::nullopt;
}

Reading ValuePlan::unscaled(std::string_view option, Genes genes) {
  const std::optional<Reading> found = find_unscaled(genes);
  if (!found) {
    plan_.mistake(option,
                  fmt::format("it needs unscaled values, but {}, and there is no logged raw. {}",
                              sources_.all[0].example,
                              sources_.counts ? "Put normalize_total and log1p first"
                                              : "Start from the counts; if an earlier run scaled "
                                                "X, repeat it with output.x: unscaled"));
    return made(true, genes);
  }
  if (plan_.is_at_a_stage()) require_steps_before(option, Transform::regress_out, found->content);
  return grant(option, *found);
}

Reading ValuePlan::raw(std::string_view option) {
  if (!sources_.has_raw || is_renormalised_) return unscaled(option, Genes::all);
  if (sources_.raw) return grant(option, stored(*sources_.raw, Genes::all));
  plan_.mistake(option,
                "the input's raw has other genes than X, or differs between the shards; read it "
                "with input.matrix: raw");
  return made(true, Genes::all);
}

Reading ValuePlan::present(std::string_view option, Transform next, Genes genes) {
  require_steps_before(option, next, present_);
  // What is asked for by name may be of any genes.
  Reading reading = grant(option, made(false, Genes::present));
  reading.genes = made(false, genes).genes;
  return reading;
}

Reading ValuePlan::to_measure(std::string_view option, Genes genes, bool only_detects) {
  const bool has_counts = sources_.counts == source_ ||
                          (sources_.counts && !sources_.all[*sources_.counts].content.is_subset);
  if (only_detects && !has_counts) {
    // A subset's cells are refused: a logged raw was made after the filters, and lacks their genes.
    const Reading own = made(true, genes);
    if (own.content.kind <= ValueKind::scaled || (own.content.is_subset && genes != Genes::present))
      return grant(option, own);
    if (sources_.unscaled) return grant(option, stored(*sources_.unscaled, genes));
  }
  return counts(option, genes);
}

Reading ValuePlan::to_choose_from(std::string_view option, bool on_counts) {
  const auto ask = [&](Genes genes) {
    return on_counts ? counts(option, genes) : unscaled(option, genes);
  };
  // Residuals have variances to compare, as they do in scanpy; scaled genes have all the same.
  const bool are_residuals = before_scaling_ && !present_.analysed.has(Transform::scale);
  // Only where scpipe made both is raw known to hold the same values as the subset.
  if (!present_.is_subset || !present_.analysed.has(Transform::log1p))
    return are_residuals && !on_counts ? present(option, Transform::regress_out)
                                       : ask(Genes::present);
  Reading reading = ask(Genes::of_cell);
  if (reading.source && !reading.content.is_subset) start_from(*reading.source);
  reading.genes = Genes::present;
  return reading;
}

Reading ValuePlan::to_write(std::string_view option, Values values) {
  if (values == Values::counts) return counts(option, Genes::present);
  const bool is_mixed = present_.kind == ValueKind::mixed;
  if (is_mixed && sources_.differ_in_kind && sources_.counts) return counts(option, Genes::present);
  if (is_mixed && sources_.differ_in_kind) return grant(option, made(false, Genes::present));
  if (values == Values::unscaled && made(true, Genes::present).content.is_scaled())
    return unscaled(option, Genes::present);
  read_.set(source_);
  return made(values == Values::unscaled, Genes::present);
}

Reading ValuePlan::to_keep_as_raw(std::string_view option) {
  const std::optional<Reading> found = unscaled_if_any();
  if (!found) return unscaled(option, Genes::all);
  read_.set(found->source.value_or(source_));
  return *found;
}

// The genes that only raw has come along, unless genes have been chosen since.
void ValuePlan::start_from(int source) {
  const Transforms earlier = present_.analysed;
  const ValueKind earlier_kind = present_.kind;
  source_ = source;
  present_ = sources_.all[source].content;
  present_.analysed = earlier;
  present_.analysed.add(Transforms::behind(earlier_kind));
  before_scaling_.reset();
  const bool widens = has_raw_genes() && !has_chosen_genes_;
  plan_.then([source, widens](Analysis& analysis) {
    analysis.view =
        analysis.view_of({.source = source, .genes = Genes::of_cell, .has_raw_genes = widens});
    analysis.unscaled.reset();
    if (widens) analysis.only_in_raw.clear();
  });
  if (widens) plan_.changes_shape();
  plan_.changes_values();
}

// A list that starts in the middle of an earlier run's takes over from there.
void ValuePlan::apply(Transform transform) {
  if (!std::exchange(is_changed_, true)) present_.analysed = present_.analysed.before(transform);
  present_.analysed.add(transform);
  present_.is_whole = present_.is_guess = false;
  is_renormalised_ = is_renormalised_ || transform < Transform::regress_out;
}

Reading ValuePlan::normalise() {
  if (sources_.counts != source_) {
    counts("", Genes::of_cell);
    // Without counts, planning goes on as if they were there.
    start_from(sources_.counts.value_or(0));
    present_.kind = ValueKind::counts;
    is_changed_ = false;
    plan_.then([](Analysis& analysis) { analysis.uns.erase("log1p"); });
  } else {
    grant("", stored(source_, Genes::of_cell));
  }
  if (is_centred()) plan_.mistake("", kMadeNegative);
  if (present_.kind == ValueKind::counts) present_.kind = ValueKind::normalised;
  apply(Transform::normalize_total);
  return made(false, Genes::all);
}

void ValuePlan::take_logarithm(double log_of_base) {
  const Content own = made(true, Genes::present).content;
  if (own.kind == ValueKind::logged && is_renormalised_) {
    plan_.mistake("", "an earlier log1p has logged the values; leave one of them out");
  } else if (own.kind == ValueKind::logged || own.is_scaled()) {
    plan_.mistake(
        "",
        fmt::format("{}; leave log1p out{}", sources_.all[source_].example,
                    sources_.counts ? ", or put normalize_total before it to start from the counts"
                                    : ", or give a file with the counts. If they are counts after "
                                      "all, set input.values: counts"));
  } else if (is_centred()) {
    plan_.mistake("", kMadeNegative);
  } else {
    present("", Transform::log1p);
  }
  if (!present_.is_scaled()) present_.kind = ValueKind::logged;
  present_.log_of_base = log_of_base;
  apply(Transform::log1p);
}

void ValuePlan::scale(Transform by, bool centres) {
  present("", by);
  // Normalising and scaling are often repeated only to test or to write, but this is a correction.
  if (by == Transform::regress_out && !present_.analysed.has(by))
    plan_.forecast.results.outdate_embeddings("regress_out has changed the values");
  if (!before_scaling_) before_scaling_ = present_;
  present_.kind = centres || is_centred() ? ValueKind::centred : ValueKind::scaled;
  apply(by);
}

}  // namespace scpipe
