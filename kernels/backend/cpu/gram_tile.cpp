// A few genes hold most of the entries. Those are laid out densely, where a product takes a
// fraction of a cycle. Only the pairs of the other genes are summed by scattered additions.

#include "kernels/backend/cpu/gram_tile.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/math/linear_algebra.hpp"
#include "kernels/matrix/rows.hpp"

namespace scpipe {
namespace {

// From this share of the rows on, a gene is quicker dense.
constexpr double kDenseShare = 0.2;
// The dense columns lie in strips of this width, which the registers hold.
constexpr size_t kDenseStrip = 32;
// The most products of a dense and a sparse gene that are held at once.
constexpr size_t kMostCrossProducts = size_t{1} << 20;

struct Place {
  uint32_t entry, row;
};

// Adds the rest of a row, times its first value, to `sums`. The rows come in no order that the
// processor could foresee, so the one that is needed next is fetched along the way.
void add_tail(const int32_t* __restrict columns, const double* __restrict values, size_t size,
              ptrdiff_t to_next, double* __restrict sums) {
  constexpr size_t kLine = 8;
  const double factor = values[0];
  size_t i = 0;
  for (; i + kLine <= size; i += kLine) {
    __builtin_prefetch(values + i + to_next);
    __builtin_prefetch(columns + i + to_next);
#pragma GCC unroll 8
    for (size_t j = i; j < i + kLine; ++j) sums[columns[j]] += factor * values[j];
  }
  __builtin_prefetch(values + i + to_next);
  for (; i < size; ++i) sums[columns[i]] += factor * values[i];
}

// The products of one sparse gene with a strip of the dense ones.
SCPIPE_VECTORISED void cross_strip(std::span<const Place> places, const double* values,
                                   const double* strip, double* out) {
  std::array<double, kDenseStrip> sums{};
  for (const Place place : places) {
    const double value = values[place.entry];
    const double* from = strip + place.row * kDenseStrip;
#pragma GCC unroll 32
    for (size_t j = 0; j < kDenseStrip; ++j) sums[j] += value * from[j];
  }
  std::ranges::copy(sums, out);
}

class SplitTile {
 public:
  SplitTile(GramTile tile, GramRoom& room)
      : tile_(tile), rows_(tile.offsets.size() - 1), room_(room) {
    ends_.resize(tile.columns + 1);
    for (const int32_t column : tile.indices) ++ends_[column + 1];
    choose_dense();
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    split();
  }

  void add_to(SumAdder& adder, fixed_point::Sums sums) {
    const size_t columns = tile_.columns;
    std::vector<double> line(columns);
    for (size_t column = 0; column < columns; ++column) {
      const int32_t own = dense_of_[column];
      if (own < 0 && places_of(column).empty()) continue;
      if (own < 0) {
        sparse_line(column, line);
      } else {
        dense_line(column, line);
      }
      adder.add(std::span(line).subspan(column), sums, triangle_offset(column, columns));
    }
  }

 private:
  // Where the products of the two kinds would take too much room, all genes are of one.
  void choose_dense() {
    const auto is_common = [&](uint32_t entries) {
      return entries > kDenseShare * static_cast<double>(rows_);
    };
    const size_t common = std::ranges::count_if(ends_, is_common);
    const bool is_mixed = common * (tile_.columns - common) <= kMostCrossProducts;
    const bool is_dense = is_common(static_cast<uint32_t>(tile_.indices.size() / tile_.columns));
    for (int32_t column = 0; column < tile_.columns; ++column) {
      const bool chosen = is_mixed ? is_common(ends_[column + 1]) : is_dense;
      dense_of_.push_back(chosen ? static_cast<int32_t>(dense_.size()) : -1);
      (chosen ? dense_ : sparse_).push_back(column);
      if (chosen) ends_[column + 1] = 0;
    }
  }

  // Moves the dense genes' entries out of the tile, and lists the others' places by column.
  void split() {
    const size_t width = divide_up(dense_.size(), kDenseStrip) * kDenseStrip;
    matrix_ = room_.dense.room_for<double>(rows_ * width + 1);
    std::fill_n(matrix_, rows_ * width, 0);
    places_ = room_.by_column.room_for<Place>(ends_.back() + 2);
    uint32_t kept = 0;
    for (uint32_t row = 0, entry = 0; row < rows_; ++row) {
      const uint32_t first = kept;
      for (; entry < tile_.offsets[row + 1]; ++entry) {
        const int32_t column = tile_.indices[kept] = tile_.indices[entry];
        const double value = tile_.values[kept] = tile_.values[entry];
        const int32_t own = dense_of_[column];
        matrix_[own < 0 ? rows_ * width : row * width + own] = value;  // one past is never read
        kept += own < 0 ? 1 : 0;
      }
      for (uint32_t i = first; i < kept; ++i) places_[ends_[tile_.indices[i]]++] = {i, row};
      tile_.offsets[row] = kept;  // where it ends, from here on
    }
    places_[kept] = places_[kept + 1] = {};
    multiply_across(width);
  }

  void multiply_across(size_t width) {
    cross_ = room_.square.room_for<double>(sparse_.size() * width + rows_ * kDenseStrip);
    width_ = width;
    double* strip = cross_ + sparse_.size() * width;
    for (size_t first = 0; first < width && !sparse_.empty(); first += kDenseStrip) {
      for (size_t row = 0; row < rows_; ++row) {
        std::copy_n(matrix_ + row * width + first, kDenseStrip, strip + row * kDenseStrip);
      }
      for (size_t i = 0; i < sparse_.size(); ++i) {
        cross_strip(places_of(sparse_[i]), tile_.values.data(), strip, cross_ + i * width + first);
      }
    }
  }

  std::span<const Place> places_of(size_t column) const {
    return {places_ + (column == 0 ? 0 : ends_[column - 1]), places_ + ends_[column]};
  }

  // From the cells that have the gene, so that the scattered additions stay in the first cache.
  void sparse_line(size_t column, std::vector<double>& line) const {
    std::fill(line.begin() + static_cast<ptrdiff_t>(column), line.end(), 0);
    for (const Place& place : places_of(column)) {
      const ptrdiff_t next = (&place)[2].entry;
      add_tail(&tile_.indices[place.entry], &tile_.values[place.entry],
               tile_.offsets[place.row] - place.entry, next - place.entry, line.data());
    }
    const size_t later = std::ranges::lower_bound(dense_, column) - dense_.begin();
    const double* products = cross_ + (column - later) * width_;
    for (size_t i = later; i < dense_.size(); ++i) line[dense_[i]] = products[i];
  }

  // BLAS gives a band of the dense genes' triangle at a time, so that a lane never holds it whole.
  void dense_line(size_t column, std::vector<double>& line) {
    constexpr size_t kBand = 96;
    const size_t own = dense_of_[column];
    const size_t first = own / kBand * kBand;
    const size_t length = dense_.size() - first;
    if (own == first) {
      band_.resize(kBand * length);
      gram_band(matrix_ + first, rows_, width_, std::min(kBand, length), length, band_.data());
    }
    for (size_t i = own; i < dense_.size(); ++i)
      line[dense_[i]] = band_[(own - first) * length + i - first];
    for (size_t i = column - own; i < sparse_.size(); ++i)
      line[sparse_[i]] = cross_[i * width_ + own];
  }

  GramTile tile_;
  size_t rows_;
  GramRoom& room_;
  std::vector<uint32_t> ends_;          // of each column's places
  std::vector<size_t> dense_, sparse_;  // the columns of each kind
  std::vector<int32_t> dense_of_;       // for each column, or -1
  size_t width_ = 0;                    // of the dense columns, in whole strips
  double* matrix_ = nullptr;            // rows x width
  double* cross_ = nullptr;             // sparse columns x width
  Place* places_ = nullptr;
  std::vector<double> band_;
};

}  // namespace

void add_gram(GramTile tile, GramRoom& room, SumAdder& adder, fixed_point::Sums sums) {
  SplitTile(tile, room).add_to(adder, sums);
}

}  // namespace scpipe
