#include "pipeline/stages/ingest/transfer.hpp"

#include <array>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>

namespace scpipe::ingest {
namespace {

using neighbors::position_of;
using neighbors::square_of;

// In lanes, so that it vectorises.
float squared_distance(const std::vector<float>& point, const float* other) {
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> sums{};
  size_t dim = 0;
  const auto add = [&](size_t lane) {
    const float difference = point[dim + lane] - other[dim + lane];
    sums[lane] += difference * difference;
  };
  for (; dim + kLanes <= point.size(); dim += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) add(lane);
  }
  for (; dim < point.size(); ++dim) add(0);
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

float total_distance_to(const std::vector<float>& point, std::span<const uint64_t> keys,
                        std::span<const float> reference) {
  constexpr size_t kFloatsInALine = 16;
  const auto row = [&](uint64_t key) { return &reference[position_of(key) * point.size()]; };
  // The rows lie far apart, so all are asked for at once.
  for (const uint64_t key : keys) {
    for (size_t dim = 0; dim < point.size(); dim += kFloatsInALine)
      __builtin_prefetch(row(key) + dim);
  }
  float total = 0;
  for (const uint64_t key : keys) total += std::sqrt(squared_distance(point, row(key)));
  return total;
}

// One cell's nearest in the reference, nearest first.
class Neighbourhood {
 public:
  // A cell that the reference has itself takes nearly all the weight.
  void set(std::span<const uint64_t> keys) {
    positions_.clear(), weights_.clear();
    const float least = 1e-4F * square_of(keys.back()) + 1e-30F;
    for (const uint64_t key : keys) {
      positions_.push_back(position_of(key));
      weights_.push_back(least / (square_of(key) + least));
    }
  }

  void vote(const Transfer::Labels& labels, int64_t cell) {
    votes_.resize(labels.to->names.size());
    const auto label_at = [&](size_t i) { return labels.of_reference[positions_[i]]; };
    float all = 0;
    for (size_t i = 0; i < positions_.size(); ++i) {
      if (label_at(i) >= 0) votes_[label_at(i)] += weights_[i], all += weights_[i];
    }
    int32_t& best = labels.to->labels[cell];
    for (size_t i = 0; i < positions_.size() && !labels.is_decided; ++i) {
      if (label_at(i) >= 0 && (best < 0 || votes_[label_at(i)] > votes_[best])) best = label_at(i);
    }
    labels.to->values[cell] = all > 0 ? votes_[best] / all : 0;
    for (size_t i = 0; i < positions_.size(); ++i) {
      if (label_at(i) >= 0) votes_[label_at(i)] = 0;
    }
  }

  float mean_of(const Column& column) const {
    double sum = 0, all = 0;
    for (size_t i = 0; i < positions_.size(); ++i) {
      if (column.is_missing(positions_[i])) continue;
      sum += weights_[i] * column.values.number(positions_[i]), all += weights_[i];
    }
    return all > 0 ? static_cast<float>(sum / all) : NAN;
  }

  // The plain mean would drop a cell with neighbours on two islands into the sea between them. So
  // it is the mean of those around the most central neighbour.
  void place(const Transfer::Map& map, int64_t cell) {
    const size_t dims = map.of_reference.dims, k = positions_.size();
    spots_.clear();
    for (const size_t position : positions_) {
      const float* spot = &map.of_reference.values[position * dims];
      spots_.insert(spots_.end(), spot, spot + dims);
    }
    const auto apart = [&](size_t a, size_t b) {
      float sum = 0;
      for (size_t dim = 0; dim < dims; ++dim)
        sum += std::abs(spots_[a * dims + dim] - spots_[b * dims + dim]);
      return sum;
    };
    size_t central = 0;
    float least = INFINITY;
    for (size_t a = 0; a < k; ++a) {
      float sum = 0;
      for (size_t b = 0; b < k; ++b) sum += weights_[b] * apart(a, b);
      if (sum < least) least = sum, central = a;
    }
    const float radius = 1.5F * least / std::accumulate(weights_.begin(), weights_.end(), 0.0F);
    const std::span<float> to = map.to.subspan(cell * dims, dims);
    float all = 0;
    for (size_t b = 0; b < k; ++b) {
      if (apart(central, b) > radius) continue;
      for (size_t dim = 0; dim < dims; ++dim) to[dim] += weights_[b] * spots_[b * dims + dim];
      all += weights_[b];
    }
    for (float& coordinate : to) coordinate /= all;
  }

 private:
  std::vector<uint32_t> positions_;
  std::vector<float> weights_, votes_, spots_;
};

// How far the reference's cells are from their own neighbours, for those that are asked for.
class Radii {
 public:
  Radii(const Nearby& nearby, std::span<const float> reference, size_t dims, size_t k, int threads)
      : nearby_(nearby),
        reference_(reference),
        dims_(dims),
        k_(k),
        threads_(threads),
        radii_(reference.size() / dims, kUnknownYet) {}

  float operator[](size_t position) const { return radii_[position]; }

  void find_for(std::span<const uint64_t> keys) {
    const std::vector<uint32_t> wanted = claim(keys);
    const size_t step = std::max<size_t>(keys.size() / k_, 4096);
    Buffer for_rows, for_keys;
    for (size_t first = 0; first < wanted.size(); first += step) {
      const auto some = std::span(wanted).subspan(first, std::min(step, wanted.size() - first));
      float* rows = for_rows.room_for<float>(some.size() * dims_);
      parallel_ranges(some.size(), 4096, threads_, [&](size_t i, size_t end, int) {
        for (; i < end; ++i) std::copy_n(&reference_[some[i] * dims_], dims_, &rows[i * dims_]);
      });
      const std::span<const uint64_t> found = nearby_.to({rows, some.size() * dims_}, for_keys);
      parallel_ranges(some.size(), 4096, threads_, [&](size_t i, size_t end, int) {
        for (; i < end; ++i) {
          float sum = 0;
          for (size_t j = 1; j < k_; ++j) sum += std::sqrt(square_of(found[i * k_ + j]));
          radii_[some[i]] = sum / static_cast<float>(k_ - 1);  // the first is the cell itself
        }
      });
    }
  }

 private:
  static constexpr float kUnknownYet = -1;

  // Those without a radius so far, each once. No result depends on their order.
  std::vector<uint32_t> claim(std::span<const uint64_t> keys) {
    std::vector<uint32_t> wanted;
    std::mutex mutex;
    parallel_ranges(keys.size(), size_t{1} << 16, threads_, [&](size_t i, size_t end, int) {
      std::vector<uint32_t> own;
      for (; i < end; ++i) {
        const std::atomic_ref radius(radii_[position_of(keys[i])]);
        if (radius.load() == kUnknownYet && radius.exchange(0) == kUnknownYet)
          own.push_back(position_of(keys[i]));
      }
      const std::lock_guard lock(mutex);
      wanted.insert(wanted.end(), own.begin(), own.end());
    });
    return wanted;
  }

  const Nearby& nearby_;
  std::span<const float> reference_;
  size_t dims_, k_;
  int threads_;
  std::vector<float> radii_;
};

}  // namespace

std::vector<float> Transfer::run(Analysis& analysis, std::span<const float> reference,
                                 const Query& query, const Query& unbent, int32_t k) const {
  constexpr int64_t kFewPoints = 8192, kFewPairs = 1'000'000'000;
  const int64_t points = std::ssize(reference) / query.dims;
  const bool is_exact =
      points <= kFewPoints || points * analysis.ranks.sum(query.cells()) * k <= kFewPairs;
  const Nearby nearby(analysis, reference, query, k, is_exact);
  Radii radii(nearby, reference, query.dims, k, analysis.threads);
  // Of a cell's correction, as much is undone as exceeds what its neighbours got themselves.
  const auto total_distance = [&](int64_t cell, std::span<const uint64_t> keys,
                                  std::vector<float>& at) {
    at.resize(query.dims);
    float bend = 0, trusted = 0, total = 0;
    for (int32_t dim = 0; dim < query.dims; ++dim) {
      at[dim] = unbent.at(cell, dim) - query.at(cell, dim);
      bend += at[dim] * at[dim];
    }
    for (const uint64_t key : keys) trusted += moved.empty() ? 0 : moved[position_of(key)];
    const float undone =
        std::max(0.0F, 1 - trusted / static_cast<float>(k) / (std::sqrt(bend) + 1e-30F));
    if (undone > 0) {
      for (int32_t dim = 0; dim < query.dims; ++dim)
        at[dim] = query.at(cell, dim) + undone * at[dim];
      total = total_distance_to(at, keys, reference);
    } else {
      for (const uint64_t key : keys) total += std::sqrt(square_of(key));
    }
    // A query that is all of one foreign type passes for a batch, but for a batch that far off.
    constexpr float kShareOfShift = 0.6F;
    float shift = 0;
    for (const float each : unbent.shift_of(cell)) shift += each * each;
    return std::max(total, kShareOfShift * std::sqrt(shift) * static_cast<float>(k));
  };

  std::vector<float> remoteness(query.cells());
  Progress progress("ingest", query.cells(), "cells");
  nearby.for_each_part([&](Range part, std::span<const uint64_t> keys) {
    radii.find_for(keys);
    parallel_ranges(part.size(), 1024, analysis.threads, [&](size_t index, size_t end, int) {
      Neighbourhood around;
      std::vector<float> spot;
      for (; index < end; ++index) {
        const int64_t cell = part.begin + static_cast<int64_t>(index);
        const auto own = keys.subspan(index * k, k);
        around.set(own);
        for (const Labels& each : labels) around.vote(each, cell);
        for (const Measurement& each : measurements)
          each.to->values[cell] = around.mean_of(*each.of_reference);
        for (const Map& each : maps) around.place(each, cell);
        const float far = total_distance(cell, own, spot) + 1e-6F;
        float usual = 1e-6F;
        for (const uint64_t key : own) usual += radii[position_of(key)];
        remoteness[cell] = std::log(std::clamp(far / usual, 0.1F, 100.0F));
      }
    });
    progress.advance(part.size());
  });
  return remoteness;
}

}  // namespace scpipe::ingest
