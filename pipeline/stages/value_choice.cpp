#include "pipeline/stages/value_choice.hpp"

namespace scpipe {

void ValueChoice::declare(Options& options) {
  options
      .add("values", name_,
           "What to read: the counts, the values before regress_out and scale, the input's raw, or "
           "the present ones")
      .one_of({"counts", "unscaled", "raw", "final"});
}

void ValueChoice::plan(Plan& plan) {
  if (name_ == "counts") {
    reading_ = plan.values.counts("values", Genes::all);
  } else if (name_ == "unscaled") {
    reading_ = plan.values.unscaled("values", Genes::all);
  } else if (name_ == "raw") {
    reading_ = plan.values.raw("values");
  } else {
    reading_ = plan.values.present("values", Transform::none, Genes::all);
  }
  reads_raw_ = plan.values.is_raw(reading_);
}

}  // namespace scpipe
