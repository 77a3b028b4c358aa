#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/shared.hpp"

// What a view does to one value. Both back ends compile this.
namespace scpipe {

enum class OpKind : uint8_t {
  divide_by_cell,    // value / by_cell, or the value where that is 0
  multiply_by_cell,  // value * by_cell
  exceeds_cell,      // 1 if value > factor * by_cell, else 0
  positive,          // 1 if value > 0, else 0
  log1p,             // factor * log(1 + value)
  expm1,             // exp(factor * value) - 1
  subtract_gene,     // value - by_gene
  subtract_group,    // the same, where by_cell picks one of several by_gene
  subtract_product,  // value - by_cell * by_gene
  divide_by_gene,    // value / by_gene
  cap_by_gene,       // min(value, by_gene); by_cell, if given, picks one of several by_gene
  pearson_residual,  // (value - m) / sqrt(m + factor m^2) with m = by_cell * by_gene, or 0
  clip,              // value within [low, high]
};
constexpr OpKind kLastOpKind = OpKind::clip;

struct ElementOp {
  OpKind kind = OpKind::positive;
  double factor = 1;
  double low = 0;
  double high = 0;
  int32_t genes = 0;                // the length of one by_gene
  const double* by_cell = nullptr;  // indexed by the row in the block
  const double* by_gene = nullptr;  // indexed by the gene in var
};

template <typename To, typename From>
SCPIPE_SHARED To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// log(1 + x) for finite x > -1, to a few ulp. It has no branch or call, so that loops vectorise.
SCPIPE_SHARED double log_one_plus(double x) {
  constexpr uint64_t kOne = 0x3FF0000000000000;
  constexpr uint64_t kRootHalf = 0x3FE6A09E667F3BCD;
  constexpr uint64_t kTwoTo52 = 0x4330000000000000;
  // 1 + x = m 2^e with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
  const double sum = 1 + x;
  const uint64_t shifted = same_bits<uint64_t>(sum) + (kOne - kRootHalf);
  const double e = same_bits<double>(kTwoTo52 | (shifted >> 52)) - (0x1p52 + 1023);
  const auto m = same_bits<double>((shifted & ((uint64_t{1} << 52) - 1)) + kRootHalf);
  const double s = (m - 1) / (m + 1);
  const double z = s * s;
  const double z2 = z * z;
  const double odd = 1.0 / 3 + z2 * (1.0 / 7 + z2 * (1.0 / 11 + z2 * (1.0 / 15 + z2 * (1.0 / 19))));
  const double even = 1.0 / 5 + z2 * (1.0 / 9 + z2 * (1.0 / 13 + z2 * (1.0 / 17)));
  const double lost_in_sum = (x - (sum - 1)) / sum;
  return e * 0.6931471805599453 + (2 * s + (2 * s * (z * odd + z2 * even) + lost_in_sum));
}

// `kind` is op.kind. It stands apart so that a loop can fix it at compile time.
SCPIPE_SHARED double apply(OpKind kind, const ElementOp& op, double value, uint32_t row,
                           int32_t gene) {
  switch (kind) {
    case OpKind::divide_by_cell:
      return value / (op.by_cell[row] == 0 ? 1 : op.by_cell[row]);
    case OpKind::multiply_by_cell:
      return value * op.by_cell[row];
    case OpKind::exceeds_cell:
      return value > op.factor * op.by_cell[row] ? 1 : 0;
    case OpKind::positive:
      return value > 0 ? 1 : 0;
    case OpKind::log1p:
      return op.factor * log_one_plus(value);
    case OpKind::expm1:
      return ::expm1(op.factor * value);
    case OpKind::subtract_gene:
      return value - op.by_gene[gene];
    case OpKind::subtract_group:
      return value - op.by_gene[static_cast<int64_t>(op.by_cell[row]) * op.genes + gene];
    case OpKind::subtract_product:
      return value - op.by_cell[row] * op.by_gene[gene];
    case OpKind::divide_by_gene:
      return value / op.by_gene[gene];
    case OpKind::cap_by_gene: {
      const auto table = static_cast<int64_t>(op.by_cell == nullptr ? 0 : op.by_cell[row]);
      const double cap = op.by_gene[table * op.genes + gene];
      return value < cap ? value : cap;
    }
    case OpKind::pearson_residual: {
      const double mean = op.by_cell[row] * op.by_gene[gene];
      const double residual = (value - mean) / ::sqrt(mean + op.factor * mean * mean);
      return mean == 0 ? 0 : residual;
    }
    case OpKind::clip:
      value = value < op.low ? op.low : value;
      return value > op.high ? op.high : value;
  }
  return value;
}

}  // namespace scpipe
