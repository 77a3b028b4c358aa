#include "pipeline/methods/search/search.hpp"

#include <cmath>
#include <numeric>

#include "core/random.hpp"

namespace scpipe::neighbors {
namespace {

constexpr int64_t kTrainingPointsForAList = 128;
constexpr int kTrainingSteps = 8;
constexpr int64_t kRecallSample = 2048;
// The sample's recall has a standard error near 0.001, so that of all cells stays above 0.98.
constexpr double kWantedRecall = 0.99;
constexpr int64_t kUsualProbes = 128;
constexpr int64_t kMostBatchBytes = int64_t{1} << 31;
constexpr int64_t kFloat = sizeof(float);

enum class Draw : uint8_t { first_centres, training, recall };

int32_t lists_for(int64_t points) {
  return static_cast<int32_t>(std::sqrt(static_cast<double>(points)));
}

int64_t least_batch_bytes(int64_t points, int64_t k) {
  return 8 * int64_t{kTileQueries} *
         (Batch::bytes_for_each_query(k) + Batch::bytes_for_each_query(lists_for(points) / 2));
}

// One position from each of `count` equal runs, or all if there are fewer.
std::vector<uint32_t> sample_of(int64_t points, int64_t count, uint64_t seed, Draw draw) {
  count = std::min(count, points);
  const uint64_t key = random_bits(random_bits(0, seed), static_cast<uint64_t>(draw));
  std::vector<uint32_t> positions;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = points * i / count;
    const int64_t size = points * (i + 1) / count - first;
    positions.push_back(static_cast<uint32_t>(first + random_bits(key, i) % size));
  }
  return positions;
}

// Near enough for the screen.
std::vector<float> rough_mean(const AllPoints& points) {
  const std::vector<uint32_t> sample = sample_of(points.count(), 1024, 0, Draw::first_centres);
  std::vector<float> mean(points.dims());
  for (const uint32_t position : sample) {
    for (int32_t dim = 0; dim < points.dims(); ++dim) {
      mean[dim] += points.row(position)[dim] / static_cast<float>(sample.size());
    }
  }
  return mean;
}

}  // namespace

Memory Search::least_memory(int64_t points, int64_t dims, int64_t k, bool has_device) {
  const int64_t lists = lists_for(points);
  const int64_t centres = 4 * kFloat * lists * dims;
  // On the host: the queries' order twice, and each point's list and slot.
  return {.host = 16 * points + centres + 12 * std::min(points, kRecallSample) * k,
          .device = (has_device ? kFloat * points * dims : 0) + centres +
                    Lists::bytes(points, dims, lists) + least_batch_bytes(points, k)};
}

int64_t Search::more_for_batches(int64_t queries, int64_t k, Memory spare, bool has_device) {
  const int64_t wanted = queries * Batch::bytes_for_each_query(k + kUsualProbes);
  return std::clamp<int64_t>((has_device ? spare.device : spare.host) / 2, 0,
                             std::min(wanted, kMostBatchBytes));
}

Search::Search(const Grid& grid, Communicator& ranks, const AllPoints& points,
               const Settings& settings)
    : grid_(grid),
      points_(points),
      settings_(settings),
      mean_(grid.upload(rough_mean(points))),
      space_{points.values().data(), points.dims(), mean_.data()},
      own_(points.mine().size()) {
  settings_.batch_bytes += least_batch_bytes(points.count(), settings.k);
  if (grid.backend().has_device()) {
    rows_ = grid.upload(points.values());
    space_.rows = rows_.data();
  }
  std::iota(own_.begin(), own_.end(), static_cast<uint32_t>(points.mine().begin));
  if (settings.is_exact) {
    lists_.emplace(grid, space_, points.count());
    return;
  }

  const int32_t lists = lists_for(points.count());
  train_centres(lists);
  list_of_.resize(points.count());
  std::ranges::copy(nearest(own_, *centre_list_, 1), list_of_.begin() + points.mine().begin);
  share_parts(std::span(list_of_), points.mine(), ranks);
  lists_.emplace(grid, space_, list_of_, lists);
  if (const Probing probing = choose_probes(ranks); probing.probes <= lists / 2) probing_ = probing;
}

void Search::for_each_batch(std::span<const uint32_t> positions, int64_t bytes_for_each,
                            const std::function<void(std::span<const uint32_t>)>& task) const {
  const size_t count = positions.size();
  const size_t batches = divide_up<size_t>(count, settings_.batch_bytes / bytes_for_each);
  for (size_t batch = 0; batch < batches; ++batch) {
    const size_t first = count * batch / batches;
    task(positions.subspan(first, count * (batch + 1) / batches - first));
  }
}

std::vector<uint32_t> Search::nearest(std::span<const uint32_t> positions, const Lists& among,
                                      int32_t k) const {
  std::vector<uint32_t> all;
  all.reserve(positions.size() * k);
  for_each_batch(positions, Batch::bytes_for_each_query(k), [&](std::span<const uint32_t> part) {
    Batch batch(grid_, space_, part, k);
    batch.search_all(among);
    const std::vector<uint32_t> found = batch.nearest_positions();
    all.insert(all.end(), found.begin(), found.end());
  });
  return all;
}

void Search::place_centres() {
  const BackendArray<float> rows = grid_.upload(centres_);
  centre_list_.emplace(grid_, Space{rows.data(), space_.dims, space_.centre},
                       static_cast<int64_t>(centres_.size()) / space_.dims);
}

// Every rank takes the same few steps of Lloyd's on the same sample.
void Search::train_centres(int32_t count) {
  const size_t dims = space_.dims;
  for (const uint32_t position :
       sample_of(points_.count(), count, settings_.seed, Draw::first_centres)) {
    centres_.insert(centres_.end(), points_.row(position), points_.row(position) + dims);
  }
  place_centres();
  const std::vector<uint32_t> sample =
      sample_of(points_.count(), count * kTrainingPointsForAList, settings_.seed, Draw::training);
  for (int step = 0; step < kTrainingSteps; ++step) {
    const std::vector<uint32_t> labels = nearest(sample, *centre_list_, 1);
    std::vector<double> sums(centres_.size());
    std::vector<double> sizes(count);
    for (size_t i = 0; i < sample.size(); ++i) {
      const float* row = points_.row(sample[i]);
      for (size_t dim = 0; dim < dims; ++dim) sums[labels[i] * dims + dim] += row[dim];
      ++sizes[labels[i]];
    }
    for (size_t i = 0; i < centres_.size(); ++i) {
      if (sizes[i / dims] > 0) centres_[i] = static_cast<float>(sums[i] / sizes[i / dims]);
    }
    place_centres();
  }
}

// A true neighbour is found if its list is probed. So the places of those lists in their queries'
// orders give the recall for every number of probes at once.
Search::Probing Search::choose_probes(Communicator& ranks) const {
  std::vector<uint32_t> sample =
      sample_of(points_.count(), kRecallSample, settings_.seed, Draw::recall);
  Probing probing{.lists = lists_->count(), .sample = static_cast<int64_t>(sample.size())};
  std::erase_if(sample, [&](uint32_t position) {
    return position < points_.mine().begin || position >= points_.mine().end;
  });

  const size_t k = settings_.k;
  const size_t dims = space_.dims;
  const std::vector<uint32_t> truth = nearest(sample, *lists_, settings_.k);
  std::vector<int64_t> found_in_round(probing.lists);
  parallel_for(sample.size(), grid_.threads(), [&](size_t query, int) {
    std::vector<uint64_t> keys(probing.lists);
    for (uint32_t list = 0; list < keys.size(); ++list) {
      keys[list] = key_of(
          distance_between(points_.row(sample[query]), &centres_[list * dims], 1, space_.dims),
          list);
    }
    std::vector<uint64_t> sorted = keys;
    std::ranges::sort(sorted);
    for (size_t i = 1; i < k; ++i) {  // the first is the query, or a copy of it
      const uint64_t key = keys[list_of_[truth[query * k + i]]];
      atomic::add(&found_in_round[std::ranges::lower_bound(sorted, key) - sorted.begin()], 1);
    }
  });
  ranks.all_reduce(found_in_round, Communicator::Reduction::sum);

  const auto all = static_cast<double>(probing.sample * (settings_.k - 1));
  int64_t found = 0;
  do {
    found += found_in_round[probing.probes++];
  } while (static_cast<double>(found) < kWantedRecall * all);
  if (all > 0) probing.recall = static_cast<double>(found) / all;
  return probing;
}

void Search::run(const std::function<void(const Batch&)>& use, Progress* progress) const {
  const int32_t k = settings_.k;
  if (!probing_) {
    for_each_batch(own_, Batch::bytes_for_each_query(k), [&](std::span<const uint32_t> part) {
      Batch batch(grid_, space_, part, k);
      batch.search_all(*lists_, progress);
      use(batch);
    });
    return;
  }

  // Queries of one list probe much the same others, so they fill tiles best in one batch.
  std::vector<size_t> next_places(probing_->lists);
  for (const uint32_t position : own_) ++next_places[list_of_[position]];
  std::exclusive_scan(next_places.begin(), next_places.end(), next_places.begin(), size_t{0});
  std::vector<uint32_t> by_list(own_.size());
  for (const uint32_t position : own_) by_list[next_places[list_of_[position]]++] = position;

  const int64_t bytes =
      Batch::bytes_for_each_query(k) + Batch::bytes_for_each_query(probing_->probes);
  for_each_batch(by_list, bytes, [&](std::span<const uint32_t> part) {
    Batch probes(grid_, space_, part, probing_->probes);
    probes.search_all(*centre_list_);
    Batch batch(grid_, space_, part, k);
    batch.search_probed(*lists_, probes, progress);
    use(batch);
  });
}

}  // namespace scpipe::neighbors
