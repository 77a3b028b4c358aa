#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace scpipe {

// How far a matrix's values have been processed. `centred` is scaled too; `mixed` differs by cell.
enum class ValueKind : uint8_t { counts, normalised, logged, scaled, centred, mixed };

std::string_view name_of(ValueKind kind);

// No logarithm of counts reaches this.
constexpr double kLargestLogged = 25;

// For some cells, the values that aren't zero.
using CellValues = std::vector<std::vector<double>>;

struct Judgement {
  ValueKind kind = ValueKind::counts;
  bool is_whole = false;
  // Nothing but the values' size speaks for it.
  bool is_guess = false;
  // The natural logarithm of the base, where the values show it; else 0.
  double log_of_base = 0;
  // What every cell was normalised to, where the values show it; else 0.
  double total = 0;
  // It is only their median, as after genes were dropped.
  bool is_total_rough = false;
  // Logged counts that were never normalised.
  bool is_uneven = false;
};

// Normalising leaves two traces, also under a logarithm: all cells have one total, and a cell's
// values are whole multiples of its smallest. Bases e, 2 and 10 are tried, and any that is stated.
Judgement judge_values(CellValues cells, double stated_log_of_base = 1);

}  // namespace scpipe
