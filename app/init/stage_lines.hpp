#pragma once

#include "app/init/batches.hpp"
#include "app/init/yaml_text.hpp"

namespace scpipe::init {

// The entries of `stages`: from what the values already are, as far as their number allows.
void write_stages(const InputChoice& input, const Thresholds& thresholds, const Batches& batches,
                  YamlText& yaml);

}  // namespace scpipe::init
