#include "pipeline/stages/value_choice.hpp"

namespace scpipe {

void ValueChoice::declare(Options& options) {
  options
      .add("values", name_,
           "What to read: the counts, the values before regress_out and scale, or the present ones")
      .one_of({"counts", "unscaled", "final"});
}

void ValueChoice::plan(Plan& plan) const {
  if (values() == Values::counts) plan.need_counts("values");
  if (values() == Values::unscaled) plan.need_unscaled("values");
}

Values ValueChoice::values() const {
  if (name_ == "counts") return Values::counts;
  return name_ == "unscaled" ? Values::unscaled : Values::final;
}

}  // namespace scpipe
