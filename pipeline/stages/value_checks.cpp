#include "pipeline/stages/value_checks.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace scpipe {

void expect_counts(Analysis& analysis, const std::string& stage) {
  const bool sees_input = analysis.view.ops().empty();
  analysis.check_later(analysis.view, [=, hint = analysis.counts_hint](const InputTraits& traits) {
    if (traits.negative) {
      throw UserError(
          "{}: the input has negative values, so it was scaled already; give it counts{}", stage,
          hint);
    }
    if (sees_input && traits.looks_logged()) {
      log::warn(
          "{}: the input looks logged already (fractions, the largest {:.3g}), not like counts{}",
          stage, traits.largest, hint);
    }
  });
}

}  // namespace scpipe
