#include "io/value_kind.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>

namespace scpipe {
namespace {

using Cell = std::span<const double>;
using Cells = std::vector<Cell>;

bool is_whole(double value) {
  return value == std::floor(value);
}

// The usual case, in a loop without branches.
bool are_small_counts(Cell cell) {
  constexpr double kRounding = 0x1p52;  // adding it drops the fraction
  uint64_t others = 0;
  for (const double value : cell) {
    others |= std::bit_cast<uint64_t>(value + kRounding - kRounding - std::abs(value));
  }
  return others == 0;
}

constexpr double kSquareRoot = -1;

// A `log_of_base` of 0 stands for no logarithm, and kSquareRoot for that in its place.
double undone(double value, double log_of_base) {
  if (log_of_base == kSquareRoot) return value * value;
  return log_of_base == 0 ? value : std::expm1(value * log_of_base);
}

double total_of(Cell cell, double log_of_base) {
  double total = 0;
  for (const double value : cell) total += undone(value, log_of_base);
  return total;
}

template <typename Test>
double share_of_values(const Cells& cells, const Test& test) {
  double passing = 0, all = 0;
  for (const Cell cell : cells) {
    passing += static_cast<double>(std::ranges::count_if(cell, test));
    all += static_cast<double>(cell.size());
  }
  return passing / all;
}

// Each of these says how far the cells are from showing the trace, or nothing if they don't.
std::optional<double> spread_of_totals(const Cells& cells, double log_of_base, double most) {
  double lowest = HUGE_VAL, highest = 0;
  for (const Cell cell : cells) {
    const double total = total_of(cell, log_of_base);
    lowest = std::min(lowest, total);
    highest = std::max(highest, total);
  }
  return highest / lowest - 1 < most ? std::optional(highest / lowest - 1) : std::nullopt;
}

std::optional<double> equal_totals(const Cells& cells, double log_of_base) {
  return cells.size() < 3 ? std::nullopt : spread_of_totals(cells, log_of_base, 1e-3);
}

// As rounding to one decimal leaves them.
std::optional<double> like_totals(const Cells& cells, double log_of_base) {
  return cells.size() < 10 ? std::nullopt : spread_of_totals(cells, log_of_base, 0.1);
}

std::optional<double> distance_from_multiples(const Cells& cells, double log_of_base) {
  // Wide enough for values that were saved with three decimals.
  constexpr double kLargestMultiple = 20, kRounding = 0.03;
  constexpr double kLeastSteps = 8;  // lest it be chance
  double telling = 0, passing = 0, steps = 0, errors = 0;
  for (const Cell cell : cells) {
    const double unit = undone(cell[0], log_of_base);
    double worst = 0, own_steps = 0;
    for (size_t i = 1; i < cell.size(); ++i) {
      const double multiple = undone(cell[i], log_of_base) / unit;
      if (multiple > kLargestMultiple) break;
      if (cell[i] == cell[i - 1]) continue;
      worst = std::max(worst, std::abs(multiple - std::max(2.0, std::round(multiple))));
      ++own_steps;
    }
    telling += own_steps > 0 ? 1 : 0;
    if (own_steps == 0 || worst > kRounding) continue;
    ++passing;
    steps += own_steps;
    errors += worst;
  }
  if (steps < kLeastSteps || 2 * passing <= telling) return std::nullopt;
  return errors / passing + (1 - passing / telling);
}

template <typename Trace>
std::optional<double> best_base(const Cells& cells, std::span<const double> bases,
                                const Trace& trace) {
  std::optional<double> best;
  double least = HUGE_VAL;
  for (const double base : bases) {
    const std::optional<double> distance = trace(cells, base);
    if (!distance || *distance >= least) continue;
    least = *distance;
    best = base;
  }
  return best;
}

// Whether one count stands for less in deeper cells, and not for the same or for any amount.
bool evens_out_depth(const Cells& cells) {
  const auto count = static_cast<double>(cells.size());
  std::vector<std::array<double, 2>> points;
  std::array<double, 2> mean{};
  for (const Cell cell : cells) {
    points.push_back({std::log(cell[0]), std::log(total_of(cell, 0) / cell[0])});
    for (const size_t axis : {0, 1}) mean.at(axis) += points.back().at(axis) / count;
  }
  double units = 0, depths = 0, both = 0;
  for (const auto& [unit, depth] : points) {
    units += (unit - mean[0]) * (unit - mean[0]);
    depths += (depth - mean[1]) * (depth - mean[1]);
    both += (unit - mean[0]) * (depth - mean[1]);
  }
  constexpr double kLeastVariance = 1e-6, kLeastCorrelation = 0.5;
  return units > kLeastVariance * count && -both > kLeastCorrelation * std::sqrt(units * depths);
}

// Sharing reads among genes leaves many counts whole. Taking ambient RNA off leaves single counts
// just below 1, and nothing just above.
bool has_marks_of_counts(const Cells& cells) {
  return share_of_values(cells, is_whole) > 0.2 ||
         (share_of_values(cells, [](double value) { return value > 0.5 && value <= 1; }) > 0.3 &&
          share_of_values(cells, [](double value) { return value > 1 && value < 1.3; }) < 0.02 &&
          share_of_values(cells, [](double value) { return value > 1.3; }) > 0.05);
}

// As FPKM are. A cell of many genes has one with about a single count, and its total varies with
// its depth; FPKM sum to a billion over the mean length of a transcript.
bool are_per_length(const Cells& cells) {
  constexpr size_t kManyGenes = 50;
  const auto lacks_single_counts = [](Cell cell) {
    return cell.size() > kManyGenes && cell[0] > 3;
  };
  const auto is_deep = [](Cell cell) { return total_of(cell, 0) > 1e5; };
  return 2 * std::ranges::count_if(cells, lacks_single_counts) > std::ssize(cells) ||
         (cells.size() >= 10 && std::ranges::all_of(cells, is_deep) &&
          spread_of_totals(cells, 0, 1));
}

Judgement normalised_under(double log_of_base) {
  return {.kind = log_of_base == 0 ? ValueKind::normalised : ValueKind::logged,
          .log_of_base = log_of_base};
}

// The values are multiples of a unit, but the totals differ.
Judgement roughly_normalised_under(double log_of_base, const Cells& cells) {
  constexpr double kRounding = 0.01;
  Judgement found = normalised_under(log_of_base);
  const auto has_unit_of_one = [&](Cell cell) {
    return std::abs(undone(cell[0], log_of_base) - 1) < kRounding;
  };
  found.is_uneven = 2 * std::ranges::count_if(cells, has_unit_of_one) > std::ssize(cells);
  if (found.is_uneven) return found;
  std::vector<double> totals;
  for (const Cell cell : cells) totals.push_back(total_of(cell, log_of_base));
  const auto middle = totals.begin() + std::ssize(totals) / 2;
  std::ranges::nth_element(totals, middle);
  found.total = *middle;
  found.is_total_rough = true;
  return found;
}

// Every cell has a fraction.
Judgement judge_fractions(const Cells& cells, double stated_log_of_base) {
  const bool is_small =
      std::ranges::all_of(cells, [](Cell cell) { return cell.back() < kLargestLogged; });
  const std::array all_bases{0.0, stated_log_of_base, 1.0, std::numbers::ln2, std::numbers::ln10};
  const auto bases = std::span(all_bases).first(is_small ? all_bases.size() : 1);
  if (const auto base = best_base(cells, bases, equal_totals)) {
    Judgement found = normalised_under(*base);
    found.total = total_of(cells[0], *base);
    return found;
  }
  const auto base = best_base(cells, bases, distance_from_multiples);
  if (base > 0) return roughly_normalised_under(*base, cells);
  if (const auto rounded = best_base(cells, bases, like_totals)) {
    return roughly_normalised_under(*rounded, cells);
  }
  if (equal_totals(cells, kSquareRoot) || (!base && distance_from_multiples(cells, kSquareRoot))) {
    return normalised_under(0);
  }
  if (has_marks_of_counts(cells)) return {};
  if (base)
    return evens_out_depth(cells) ? roughly_normalised_under(0, cells)
                                  : Judgement{.is_guess = true};
  if (!is_small && are_per_length(cells)) return normalised_under(0);
  return {.kind = is_small ? ValueKind::logged : ValueKind::counts, .is_guess = true};
}

}  // namespace

std::string_view name_of(ValueKind kind) {
  constexpr std::array kNames{"counts", "normalised", "logged", "scaled", "centred", "mixed"};
  return kNames.at(static_cast<size_t>(kind));
}

Judgement judge_values(CellValues cells, double stated_log_of_base) {
  Cells fractional, whole;
  for (const std::vector<double>& cell : cells) {
    if (cell.empty()) continue;
    if (are_small_counts(cell)) {
      whole.emplace_back(cell);
      continue;
    }
    if (std::ranges::min(cell) < 0) return {.kind = ValueKind::centred};
    (std::ranges::all_of(cell, is_whole) ? whole : fractional).emplace_back(cell);
  }
  if (fractional.empty()) return {.is_whole = true};
  for (std::vector<double>& cell : cells) std::ranges::sort(cell);
  const Judgement found = judge_fractions(fractional, stated_log_of_base);
  if (found.kind == ValueKind::counts) return found;
  // A cell of one gene, or of the median depth, may be whole after normalising too.
  const auto still_counts = std::ranges::count_if(whole, [&](Cell cell) {
    return cell.size() > 2 && cell.front() != cell.back() &&
           (found.is_total_rough || std::abs(total_of(cell, 0) - found.total) > 0.01 * found.total);
  });
  if (10 * still_counts <= std::ssize(fractional) || still_counts < 2) return found;
  return found.is_guess ? Judgement{.is_guess = true} : Judgement{.kind = ValueKind::mixed};
}

}  // namespace scpipe
