#pragma once

#include <string>
#include <vector>

#include "app/doctor/facts.hpp"
#include "app/doctor/network.hpp"

// What the facts mean. Nothing here looks at the machine.
namespace scpipe::doctor {

struct Finding {
  // A run works in spite of a warning, but could be quicker. With a problem it may fail.
  enum class Weight { note, warning, problem };

  Weight weight = Weight::note;
  std::string what, remedy;
};

// The gravest first.
std::vector<Finding> judge(const Facts& facts, const std::vector<Transfer>& transfers);

// Whether the CUDA back end would start on all ranks.
bool can_use_gpus(const Facts& facts);

// "rank 3", or "ranks 0-3, 8". The numbers ascend.
std::string ranks_text(const std::vector<int>& ranks);

}  // namespace scpipe::doctor
