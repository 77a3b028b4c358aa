// Products of a view with itself and with dense matrices.
#include <algorithm>
#include <array>
#include <numeric>

#include "core/simd.hpp"
#include "kernels/backend/cpu/cpu_lane.hpp"
#include "kernels/backend/cpu/split_rows.hpp"

namespace scpipe {
namespace {

constexpr size_t kGramTileEntries = size_t{1} << 19;

// Takes strips of kStrip elements, held in registers, from `first` on, and then narrower ones.
template <size_t kStrip>
void strips_times(UnpackedRow& row, const int32_t* column_of, const double* v, size_t width,
                  size_t first, double* __restrict out) {
  const int32_t* genes = row.genes();
  const double* values = row.values();
  for (; first + kStrip <= width; first += kStrip) {
    std::array<double, kStrip> strip{};
    for (size_t i = 0; i < row.size(); ++i) {
      const double* from = v + column_of[genes[i]] * width + first;
#pragma GCC unroll 32
      for (size_t j = 0; j < kStrip; ++j) strip[j] += values[i] * from[j];
    }
    std::copy(strip.begin(), strip.end(), out + first);
  }
  if constexpr (kStrip > 1) strips_times<kStrip / 2>(row, column_of, v, width, first, out);
}

// out = the row times V.
SCPIPE_VECTORISED void row_times(UnpackedRow& row, const int32_t* column_of, const double* v,
                                 size_t width, double* out) {
  strips_times<32>(row, column_of, v, width, 0, out);
}

// sums += the row's transpose times y.
SCPIPE_VECTORISED void add_outer(UnpackedRow& row, const int32_t* column_of,
                                 const double* __restrict y, size_t width, double* sums) {
  for (size_t i = 0; i < row.size(); ++i) {
    double* __restrict to = sums + column_of[row.genes()[i]] * width;
    const double value = row.values()[i];
    for (size_t j = 0; j < width; ++j) to[j] += value * y[j];
  }
}

// With A = D + U B, where B has the background's terms and U their weights in each row:
// A'A = D'D + B'E + E'B, with E = U'D + U'U B / 2. This is the part after D'D.
class BackgroundGram {
 public:
  BackgroundGram(const SplitRows& split, const Rows& rows)
      : split_(split),
        column_of_(rows.column_of),
        columns_(rows.columns),
        e_(split.terms() * columns_),
        weight_products_(split.terms() * split.terms()) {}

  void add_row(UnpackedRow& rest, std::span<const SplitRows::Factor> factors) {
    for (const auto& [term, weight] : factors) {
      double* line = &e_[term * columns_];
      for (size_t i = 0; i < rest.size(); ++i) {
        line[column_of_[rest.genes()[i]]] += weight * rest.values()[i];
      }
      for (const SplitRows::Factor& other : factors) {
        weight_products_[term * split_.terms() + other.term] += weight * other.weight;
      }
    }
  }

  void finish(SumAdder& adder, fixed_point::Sums sums) {
    const size_t terms = split_.terms();
    for (size_t pair = 0; pair < weight_products_.size(); ++pair) {
      add_multiple(weight_products_[pair] / 2, split_.term(pair % terms),
                   &e_[pair / terms * columns_]);
    }
    std::vector<double> line;
    for (size_t column = 0; column < columns_ && terms > 0; ++column) {
      line.assign(columns_ - column, 0);
      for (size_t term = 0; term < terms; ++term) {
        const auto b = split_.term(term).subspan(column);
        const auto e = std::span(e_).subspan(term * columns_ + column, line.size());
        add_multiple(b[0], e, line.data());
        add_multiple(e[0], b, line.data());
      }
      adder.add(line, sums, triangle_offset(column, columns_));
    }
  }

 private:
  const SplitRows& split_;
  const int32_t* column_of_;
  size_t columns_;
  std::vector<double> e_;
  std::vector<double> weight_products_;
};

// Multiplies rows by V, the background by way of its terms' products.
class RowsTimes {
 public:
  RowsTimes(const Rows& rows, UnpackedRow& row, const double* v, size_t width)
      : split(rows, row), product(width), row_(row), column_of_(rows.column_of), v_(v) {
    for (size_t term = 0; term < split.terms(); ++term) {
      std::vector<double>& sum = of_terms_.emplace_back(width);
      for (int32_t column = 0; column < rows.columns; ++column) {
        add_multiple(split.term(term)[column], {v + column * width, width}, sum.data());
      }
    }
  }

  // Sets `product`, and leaves the row's rest unpacked.
  std::span<const SplitRows::Factor> multiply(uint32_t slot) {
    const auto factors = split.unpack_rest(slot);
    row_times(row_, column_of_, v_, product.size(), product.data());
    for (const auto& [term, weight] : factors)
      add_multiple(weight, of_terms_[term], product.data());
    return factors;
  }

  SplitRows split;
  std::vector<double> product;

 private:
  UnpackedRow& row_;
  const int32_t* column_of_;
  const double* v_;
  std::vector<std::vector<double>> of_terms_;
};

}  // namespace

void CpuLane::gram(const Rows& rows, fixed_point::Sums sums) {
  SplitRows split(rows, row_);
  BackgroundGram background(split, rows);
  for (uint32_t slot = 0; slot < rows.slots;) {
    gather(rows, 0, 0);  // an empty tile
    for (; slot < rows.slots && indices_.size() < kGramTileEntries; ++slot) {
      background.add_row(row_, split.unpack_rest(slot));
      row_.append_to(rows.column_of, indices_, doubles_);
      offsets_.push_back(static_cast<uint32_t>(indices_.size()));
    }
    add_gram({offsets_, indices_, doubles_, rows.columns}, gram_room_, adder_, sums);
  }
  background.finish(adder_, sums);
}

void CpuLane::gram_times(const Rows& rows, const double* v, int32_t width, fixed_point::Sums sums) {
  if (rows.slots == 0) return;
  doubles_.assign(sums.count, 0);
  RowsTimes times(rows, row_, v, width);
  std::vector weighted(times.split.terms(), std::vector<double>(width));  // U'(A V)
  for (uint32_t slot = 0; slot < rows.slots; ++slot) {
    for (const auto& [term, weight] : times.multiply(slot)) {
      add_multiple(weight, times.product, weighted[term].data());
    }
    add_outer(row_, rows.column_of, times.product.data(), width, doubles_.data());
  }
  for (size_t term = 0; term < weighted.size(); ++term) {
    for (size_t column = 0; column < sums.count / width; ++column) {
      add_multiple(times.split.term(term)[column], weighted[term], &doubles_[column * width]);
    }
  }
  adder_.add(doubles_, sums, 0);
}

std::span<const float> CpuLane::project(const Rows& rows, const double* v, int32_t width,
                                        const double* shift) {
  floats_.resize(size_t{rows.slots} * width);
  RowsTimes times(rows, row_, v, width);
  for (uint32_t slot = 0; slot < rows.slots; ++slot) {
    times.multiply(slot);
    for (int32_t j = 0; j < width; ++j) {
      floats_[size_t{slot} * width + j] = static_cast<float>(times.product[j] + shift[j]);
    }
  }
  return floats_;
}

}  // namespace scpipe
