#include "pipeline/methods/value_choice.hpp"

namespace scpipe {

void ValueChoice::declare(Options& options) {
  options
      .add("values", name_,
           "What to read: the counts, the values before regress_out and scale, the input's raw, or "
           "the present ones")
      .one_of({"counts", "unscaled", "raw", "final"});
}

void ValueChoice::declare_use_raw(Options& options) {
  options.add("use_raw", use_raw_, "scanpy's way to set values: true for raw, and false for final");
}

void ValueChoice::check(const ConfigNode& node, Mistakes& mistakes) {
  if (use_raw_ && node.find("values") != nullptr) {
    mistakes.add(node.place_of("use_raw"), "give values or use_raw, not both");
  } else if (use_raw_) {
    name_ = *use_raw_ ? "raw" : "final";
  }
  use_raw_.reset();  // values now says it all, also in the recorded config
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
