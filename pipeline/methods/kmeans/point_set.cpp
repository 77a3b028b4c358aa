#include "pipeline/methods/kmeans/point_set.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe::kmeans {
namespace {

// A GPU wants long launches; a CPU wants enough chunks for its threads.
constexpr int64_t kResidentChunkFloats = int64_t{1} << 26;
constexpr int64_t kStreamedChunkFloats = int64_t{1} << 21;
constexpr int64_t kHostChunkFloats = int64_t{1} << 17;

}  // namespace

Memory PointSet::least_memory(int64_t points) {
  return {.host = 2 * points * static_cast<int64_t>(sizeof(int32_t)),
          .device = points * static_cast<int64_t>(sizeof(float) + sizeof(int32_t))};
}

PointSet::PointSet(Analysis& analysis, std::span<const float> coordinates, int32_t dims)
    : analysis_(analysis),
      coordinates_(coordinates),
      dims_(dims),
      count_(static_cast<int64_t>(coordinates.size()) / dims),
      first_(analysis.ranks.sum_before(count_)),
      total_(analysis.ranks.sum(count_)),
      chunk_size_(divide_up<int64_t>(kHostChunkFloats, dims)),
      centres_(analysis.backend.memory()),
      words_(analysis.backend.memory()) {
  if (total_ > UINT32_MAX) {
    throw UserError("{} cells are more than the 2^32 that k-means can number", with_commas(total_));
  }
  Backend& backend = analysis.backend;
  Memory memory = least_memory(count_);
  const auto bytes = static_cast<int64_t>(coordinates.size_bytes());
  const bool resident =
      backend.has_device() && memory.device + bytes <= analysis.store.capacity().device;
  if (resident) memory.device += bytes;
  room_ = analysis.store.reserve(memory, "kmeans");
  nearest_ = Buffer(backend.memory(), count_ * sizeof(float));
  labels_ = Buffer(backend.memory(), count_ * sizeof(int32_t));
  if (backend.has_device()) chunk_size_ = divide_up<int64_t>(kStreamedChunkFloats, dims);
  if (resident) {
    Buffer whole(backend.memory(), bytes);
    for_each_chunk([&](Lane& lane, const Points& chunk) {
      lane.copy(whole.as<float>() + (chunk.first_position - first_) * dims, chunk.coordinates,
                size_t{chunk.count} * dims * sizeof(float));
    });
    on_device_ = std::move(whole);
    chunk_size_ = divide_up<int64_t>(kResidentChunkFloats, dims);
  }
  choose_scales();
}

void PointSet::choose_scales() {
  const double largest = largest_magnitude(coordinates_, analysis_.threads, analysis_.ranks);
  if (!(largest < 1e15)) {
    throw UserError("the coordinates for k-means hold {}; choose another use_rep", largest);
  }
  const int bits =
      std::min(50, 62 - static_cast<int>(std::bit_width(static_cast<uint64_t>(total_))));
  const auto scale_for = [&](double bound) {
    return bound > 0 ? std::ldexp(1, bits - 1 - std::ilogb(bound)) : 1;
  };
  coordinate_scale_ = scale_for(largest);
  distance_scale_ = scale_for(4 * largest * largest * dims_);
}

void PointSet::for_each_chunk(const std::function<void(Lane&, const Points&)>& kernel) {
  const bool streamed = analysis_.backend.has_device() && on_device_.size() == 0;
  const float* all = on_device_.size() > 0 ? on_device_.as<float>() : coordinates_.data();
  Workers& workers = analysis_.store.workers();
  workers.run(divide_up(count_, chunk_size_), workers.count(), [&](size_t index, Worker& worker) {
    const int64_t first = static_cast<int64_t>(index) * chunk_size_;
    Points chunk{all + first * dims_,
                 static_cast<uint32_t>(std::min(chunk_size_, count_ - first)),
                 dims_,
                 static_cast<uint32_t>(first_ + first),
                 nearest_.as<float>() + first,
                 labels_.as<int32_t>() + first,
                 coordinate_scale_,
                 distance_scale_};
    if (streamed) {
      const size_t floats = size_t{chunk.count} * dims_;
      auto* pinned = worker.transfer.room_for<float>(floats);
      std::copy_n(chunk.coordinates, floats, pinned);
      worker.lane->copy(worker.staged.room_for<float>(floats), pinned, floats * sizeof(float));
      chunk.coordinates = worker.staged.as<float>();
    }
    kernel(*worker.lane, chunk);
  });
}

std::vector<int64_t> PointSet::reduce(
    size_t count, Communicator::Reduction how,
    const std::function<void(Lane&, const Points&, int64_t*)>& kernel) {
  Backend& backend = analysis_.backend;
  auto* words = words_.room_for<int64_t>(count);
  const std::vector<int64_t> start(count, how == Communicator::Reduction::min ? kNoTicket : 0);
  backend.copy(words, start.data(), count * sizeof(int64_t));
  for_each_chunk([&](Lane& lane, const Points& chunk) { kernel(lane, chunk, words); });
  backend.all_reduce(words, count, how);
  return backend.download(words, count);
}

Centres PointSet::upload(const std::vector<float>& centres) {
  auto* memory = centres_.room_for<float>(centres.size());
  analysis_.backend.copy(memory, centres.data(), centres.size() * sizeof(float));
  return {memory, static_cast<int32_t>(centres.size() / dims_)};
}

std::vector<float> PointSet::at(const std::vector<uint32_t>& positions) const {
  std::vector<int64_t> bits(positions.size() * dims_);  // zero on all ranks but the holder
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t point = positions[i] - first_;
    for (int32_t dim = 0; dim < dims_ && point >= 0 && point < count_; ++dim) {
      bits[i * dims_ + dim] = std::bit_cast<int32_t>(coordinates_[point * dims_ + dim]);
    }
  }
  analysis_.ranks.all_reduce(bits, Communicator::Reduction::sum);
  std::vector<float> points(bits.size());
  std::transform(bits.begin(), bits.end(), points.begin(),
                 [](int64_t word) { return std::bit_cast<float>(static_cast<int32_t>(word)); });
  return points;
}

void PointSet::approach(const std::vector<float>& centre, bool first) {
  const Centres uploaded = upload(centre);
  for_each_chunk([&](Lane& lane, const Points& chunk) { lane.approach(chunk, uploaded, first); });
}

std::vector<uint32_t> PointSet::draw(uint64_t key, int32_t draws) {
  std::vector<uint32_t> positions;
  for (const int64_t ticket : reduce(draws, Communicator::Reduction::min,
                                     [&](Lane&lane, const Points&chunk, int64_t*tickets) {
                                       lane.draw(chunk, key, draws, tickets);
                                     })) {
    if (ticket != kNoTicket) positions.push_back(ticket_holder(ticket));
  }
  return positions;
}

std::vector<int64_t> PointSet::potentials(const std::vector<float>& candidates) {
  const Centres uploaded = upload(candidates);
  return reduce(uploaded.count, Communicator::Reduction::sum,
                [&](Lane& lane, const Points& chunk, int64_t* sums) {
                  lane.potentials(chunk, uploaded, sums);
                });
}

void PointSet::forget_labels() {
  analysis_.backend.fill(labels_.data(), 0xFF, labels_.size());
  tally_.clear();
}

PointSet::Assignment PointSet::assign(const std::vector<float>& centres) {
  const Centres uploaded = upload(centres);
  const std::vector<int64_t> changes =
      reduce(Tally::cluster(uploaded.count, dims_), Communicator::Reduction::sum,
             [&](Lane& lane, const Points& chunk, int64_t* tally) {
               lane.assign(chunk, uploaded, tally);
             });
  tally_.resize(changes.size());
  for (size_t i = Tally::cluster(0, dims_); i < changes.size(); ++i) tally_[i] += changes[i];

  Assignment result{changes[Tally::kMoved],
                    static_cast<double>(changes[Tally::kInertia]) / distance_scale_};
  for (int32_t label = 0; label < uploaded.count; ++label) {
    const int64_t* cluster = &tally_[Tally::cluster(label, dims_)];
    result.sizes.push_back(cluster[0]);
    const double divisor =
        coordinate_scale_ * static_cast<double>(std::max<int64_t>(cluster[0], 1));
    for (int32_t dim = 0; dim < dims_; ++dim) {
      result.means.push_back(static_cast<float>(static_cast<double>(cluster[1 + dim]) / divisor));
    }
  }
  return result;
}

std::vector<int32_t> PointSet::labels() const {
  return analysis_.backend.download(labels_.as<int32_t>(), count_);
}

}  // namespace scpipe::kmeans
