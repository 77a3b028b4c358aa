#include "pipeline/methods/search/points.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"

namespace scpipe::neighbors {
namespace {

// Squared distances between such coordinates stay far inside float32.
constexpr float kLargestCoordinate = 1e15F;

template <typename Task>
void for_each_row(int64_t rows, int threads, const Task& task) {
  constexpr int64_t kGrain = 4096;
  parallel_for(divide_up(rows, kGrain), threads, [&](size_t part, int) {
    const int64_t first = static_cast<int64_t>(part) * kGrain;
    for (int64_t row = first; row < std::min(rows, first + kGrain); ++row) task(row);
  });
}

// A row of zeros has no direction. It gets one of its own, in a further dimension, which puts it at
// a cosine distance of 1 from all others but its like.
void write_unit_vector(std::span<const float> row, float* to) {
  double square = 0;
  for (const double value : row) square += value * value;
  if (square == 0) {
    to[row.size()] = 1;
    return;
  }
  const double length = std::sqrt(square);
  for (const float value : row) *to++ = static_cast<float>(value / length);
}

}  // namespace

int64_t AllPoints::bytes(int64_t count, int64_t dims, bool is_cosine, int ranks) {
  return ranks == 1 && !is_cosine ? 0 : count * (dims + 1) * static_cast<int64_t>(sizeof(float));
}

AllPoints::AllPoints(std::span<const float> own, int32_t dims, bool is_cosine, Communicator& ranks,
                     int threads, const std::string& stage)
    : dims_(dims), values_(own) {
  const auto rows = static_cast<int64_t>(own.size()) / dims;
  const int64_t first = ranks.sum_before(rows);
  mine_ = {first, first + rows};
  count_ = ranks.sum(rows);
  if (count_ > INT32_MAX) {
    throw UserError("{}: {} cells are more than the 2^31 that it can number", stage,
                    with_commas(count_));
  }

  const auto own_row = [&](int64_t row) { return own.subspan(row * dims, dims); };
  std::atomic<int64_t> unusable = 0;
  std::atomic<int64_t> zeros = 0;
  for_each_row(rows, threads, [&](int64_t row) {
    const auto is_usable = [](float value) { return std::abs(value) < kLargestCoordinate; };
    if (!std::ranges::all_of(own_row(row), is_usable)) ++unusable;
    if (std::ranges::all_of(own_row(row), [](float value) { return value == 0; })) ++zeros;
  });
  if (const int64_t cells = ranks.sum(unusable); cells > 0) {
    throw UserError(
        "{}: the coordinates of {} cells hold NaN, infinity or numbers beyond 1e15; filter those "
        "cells out, or choose other coordinates",
        stage, with_commas(cells));
  }
  if (ranks.size() == 1 && !is_cosine) return;

  if (is_cosine && ranks.sum(zeros) > 0) ++dims_;
  copy_.resize(count_ * dims_);
  for_each_row(rows, threads, [&](int64_t row) {
    float* to = &copy_[(first + row) * dims_];
    if (is_cosine) {
      write_unit_vector(own_row(row), to);
    } else {
      std::ranges::copy(own_row(row), to);
    }
  });
  share_parts(std::span(copy_), {mine_.begin * dims_, mine_.end * dims_}, ranks);
  values_ = copy_;
}

}  // namespace scpipe::neighbors
