#include "pipeline/stages/regress_out/orthonormal_keys.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "kernels/math/atomics.hpp"

namespace scpipe::regress {
namespace {

// A number for each of this rank's cells, and 0 for those that were dropped.
using Line = std::vector<double>;

// What is left of a key below this share of its spread is the rounding of float32 columns.
constexpr double kLeastNewShare = 1e-6;

// Gram-Schmidt over all ranks' cells, with sums that don't depend on who holds which.
class Basis {
 public:
  explicit Basis(const Analysis& analysis)
      : analysis_(analysis),
        kept_(*analysis.view.cells()),
        cells_(static_cast<double>(analysis.count_cells(analysis.view))),
        lines_{std::make_shared<Line>(kept_.begin(), kept_.end())} {}

  // False if the column adds nothing.
  bool add(const Column& column) {
    Line line = within_one(column);
    take_out(line, 1);
    if (normalise(line) == 0) return false;
    take_out(line, lines_.size());
    if (normalise(line) < kLeastNewShare) return false;
    take_out(line, lines_.size());  // what rounding left, which normalising has magnified
    normalise(line);
    lines_.push_back(std::make_shared<Line>(std::move(line)));
    return true;
  }

  std::vector<View::Numbers> without_constant() const { return {lines_.begin() + 1, lines_.end()}; }

 private:
  // Moved and shrunk into [-1, 1], where fixed-point sums are at their best.
  Line within_one(const Column& column) const {
    Line line(kept_.size());
    double least = std::numeric_limits<double>::infinity();
    double most = -least;
    for (size_t cell = 0; cell < line.size(); ++cell) {
      if (kept_[cell] == 0) continue;
      line[cell] = column.values.number(cell);
      least = std::min(least, line[cell]);
      most = std::max(most, line[cell]);
    }
    least = std::ranges::min(analysis_.ranks.all_gather(Line{least}));
    most = std::ranges::max(analysis_.ranks.all_gather(Line{most}));
    const double middle = least / 2 + most / 2;
    const double reach = most / 2 - least / 2;
    for (size_t cell = 0; cell < line.size(); ++cell) {
      line[cell] = kept_[cell] != 0 && reach > 0 ? (line[cell] - middle) / reach : 0;
    }
    return line;
  }

  double mean_product(const Line& a, const Line& b) const {
    constexpr size_t kPiece = 1 << 15;
    fixed_point::Digits total{};
    parallel_for(divide_up(a.size(), kPiece), analysis_.threads, [&](size_t piece, int) {
      fixed_point::Digits sum{};
      for (size_t i = piece * kPiece; i < std::min(a.size(), (piece + 1) * kPiece); ++i) {
        const fixed_point::Digits term = fixed_point::split(a[i] * b[i]);
        for (int digit = 0; digit < fixed_point::kDigits; ++digit) sum.of[digit] += term.of[digit];
      }
      for (int digit = 0; digit < fixed_point::kDigits; ++digit) {
        atomic::add(&total.of[digit], sum.of[digit]);
      }
    });
    analysis_.ranks.all_reduce(total.of, Communicator::Reduction::sum);
    return fixed_point::join(total) / cells_;
  }

  // Takes the first `count` lines out of `line`.
  void take_out(Line& line, size_t count) const {
    for (const View::Numbers& other : std::span(lines_).first(count)) {
      const double share = mean_product(line, *other);
      for (size_t cell = 0; cell < line.size(); ++cell) line[cell] -= share * (*other)[cell];
    }
  }

  // Returns the root mean square that it had.
  double normalise(Line& line) const {
    const double size = std::sqrt(mean_product(line, line));
    if (size == 0) return 0;
    for (double& value : line) value /= size;
    return size;
  }

  const Analysis& analysis_;
  const Mask& kept_;
  double cells_;
  std::vector<View::Numbers> lines_;
};

}  // namespace

std::vector<View::Numbers> orthonormal_keys(const Analysis& analysis,
                                            const std::vector<std::string>& keys) {
  Basis basis(analysis);
  for (const std::string& key : keys) {
    if (basis.add(*analysis.obs.find(key))) continue;
    log::warn(
        "regress_out: '{}' is constant or follows from the keys before it, so it adds nothing",
        key);
  }
  return basis.without_constant();
}

void require_values(const Analysis& analysis, const std::string& key) {
  const Column& column = *analysis.obs.find(key);
  const Mask& kept = *analysis.view.cells();
  int64_t missing = 0;
  int64_t infinite = 0;
  for (size_t cell = 0; cell < kept.size(); ++cell) {
    if (kept[cell] == 0) continue;
    missing += column.is_missing(cell) ? 1 : 0;
    if (column.kind == Column::Kind::numeric && std::isinf(column.values.number(cell))) ++infinite;
  }
  if (missing = analysis.ranks.sum(missing); missing > 0) {
    throw UserError(
        "regress_out: '{0}' is missing for {1}; fill it in, or first drop them with "
        "filter_cells: {{where: [\"{0} is not null\"]}}",
        key, plural(missing, "cell"));
  }
  if (infinite = analysis.ranks.sum(infinite); infinite > 0) {
    throw UserError("regress_out: '{}' is infinite for {}; first drop them with filter_cells", key,
                    plural(infinite, "cell"));
  }
}

}  // namespace scpipe::regress
