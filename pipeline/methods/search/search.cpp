#include "pipeline/methods/search/search.hpp"

#include <cmath>
#include <numeric>

#include "core/random.hpp"
#include "kernels/backend/sort_and_scan.hpp"
#include "kernels/neighbors/copies.hpp"

namespace scpipe::neighbors {
namespace {

constexpr int64_t kTrainingPointsForAList = 128;
constexpr int kTrainingSteps = 8;
constexpr int64_t kRecallSample = 2048;
// The sample's recall has a standard error near 0.001, so that of all cells stays above 0.98.
constexpr double kWantedRecall = 0.99;
constexpr int64_t kUsualProbes = 128;
constexpr int64_t kMostBatchBytes = int64_t{1} << 32;
// A CPU gains nothing from more, and has to fault it in.
constexpr int64_t kMostCpuBatchBytes = int64_t{1} << 28;
constexpr size_t kMostListsInOrder = size_t{1} << 21;
constexpr int64_t kFloat = sizeof(float);

enum class Draw : uint8_t { first_centres, training, recall };

int32_t lists_for(int64_t points) {
  return static_cast<int32_t>(std::sqrt(static_cast<double>(points)));
}

int64_t least_batch_bytes(int64_t points, int64_t k) {
  return 4 * int64_t{kCpuTileQueries} *
         (Batch::bytes_for_each_query(k) + Batch::bytes_for_each_query(lists_for(points) / 2));
}

// One from each of `count` equal runs of the points, or all if there are fewer.
std::vector<uint32_t> sample_of(std::span<const uint32_t> points, int64_t count, uint64_t seed,
                                Draw draw) {
  const int64_t all = std::ssize(points);
  count = std::min(count, all);
  const uint64_t key = random_bits(random_bits(0, seed), static_cast<uint64_t>(draw));
  std::vector<uint32_t> positions;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = all * i / count;
    const int64_t size = all * (i + 1) / count - first;
    positions.push_back(points[first + random_bits(key, i) % size]);
  }
  return positions;
}

// Near enough for the screen.
std::vector<float> rough_mean(const AllPoints& points, std::span<const uint32_t> among) {
  const std::vector<uint32_t> sample = sample_of(among, 1024, 0, Draw::first_centres);
  std::vector<float> mean(points.dims());
  for (const uint32_t position : sample) {
    for (int32_t dim = 0; dim < points.dims(); ++dim) {
      mean[dim] += points.row(position)[dim] / static_cast<float>(sample.size());
    }
  }
  return mean;
}

float scale_for(const Grid& grid, const Space& space, size_t count, float reach) {
  const auto largest = grid.filled<int32_t>(1);
  grid.run(count, FindExtent{space, largest.data()});
  const float extent = std::sqrt(same_bits<float>(grid.read(largest.data())));
  return std::ldexp(1.0F, 6 - std::ilogb(std::max({extent, reach, 1e-10F})));
}

// All points but those that k copies come before.
std::vector<uint32_t> possible_neighbors(const Grid& grid, const Space& space, size_t count,
                                         size_t k) {
  const auto hashes = grid.array<uint64_t>(count);
  const auto positions = grid.array<uint32_t>(count);
  grid.run(count, HashPoints{space, hashes.data(), positions.data()});
  grid.call(SortByKey{hashes.data(), count, positions.data()});
  const auto marks = grid.array<uint8_t>(count);
  grid.run(count, MarkSurplus{space, hashes.data(), positions.data(), k, marks.data()});
  const std::vector<uint8_t> is_surplus = grid.download(marks);
  std::vector<uint32_t> possible;
  possible.reserve(count);
  for (uint32_t position = 0; position < count; ++position) {
    if (is_surplus[position] == 0) possible.push_back(position);
  }
  return possible;
}

}  // namespace

Memory Search::least_memory(int64_t points, int64_t dims, int64_t k, bool has_device) {
  const int64_t lists = lists_for(points);
  const int64_t centres = 4 * kFloat * lists * dims;
  constexpr int64_t kSortingBytes = 25;  // for a point, while the copies are found
  // On the host: the queries' order twice, the possible neighbours, and each point's list and slot.
  return {
      .host = 20 * points + centres +
              8 * std::min(points, kRecallSample) * (k + std::min<int64_t>(lists, 1024)),
      .device = (has_device ? kFloat * points * dims : 0) + centres +
                std::max(Lists::bytes(points, dims, lists, has_device), kSortingBytes * points) +
                least_batch_bytes(points, k)};
}

int64_t Search::more_for_batches(int64_t queries, int64_t k, Memory spare, bool has_device) {
  const int64_t wanted = queries * Batch::bytes_for_each_query(k + kUsualProbes);
  return std::clamp<int64_t>((has_device ? spare.device : spare.host) / 2, 0,
                             std::min(wanted, has_device ? kMostBatchBytes : kMostCpuBatchBytes));
}

Search::Search(const Grid& grid, Communicator& ranks, const AllPoints& points,
               const Settings& settings)
    : grid_(grid),
      points_(points),
      settings_(settings),
      space_{points.values().data(), points.dims()},
      own_(points.mine().size()) {
  settings_.batch_bytes += least_batch_bytes(points.count(), settings.k);
  if (grid.backend().has_device()) {
    rows_ = grid.upload(points.values());
    space_.rows = rows_.data();
  }
  std::iota(own_.begin(), own_.end(), static_cast<uint32_t>(points.mine().begin));
  const std::vector<uint32_t> possible =
      possible_neighbors(grid, space_, points.count(), settings.k);
  const std::vector<float> mean = rough_mean(points, possible);
  mean_ = grid.upload(mean);
  space_.centre = mean_.data();
  const float off_origin =
      std::sqrt(std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.0F));
  if (grid.backend().has_device()) {
    space_.scale = scale_for(grid, space_, points.count(),
                             settings.reach > 0 ? settings.reach + off_origin : 0);
  }
  if (settings.is_exact) {
    lists_.emplace(grid, space_, possible);
    return;
  }

  const int32_t lists = lists_for(std::ssize(possible));
  train_centres(possible, lists);
  list_of_.resize(points.count());
  std::ranges::copy(nearest(space_, own_, *centre_list_, 1),
                    list_of_.begin() + points.mine().begin);
  share_parts(std::span(list_of_), points.mine(), ranks);
  lists_.emplace(grid, space_, possible, list_of_, lists);
  if (const Probing probing = choose_probes(possible, ranks); probing.probes <= lists / 2)
    probing_ = probing;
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

std::vector<uint32_t> Search::nearest(const Space& queries, std::span<const uint32_t> positions,
                                      const Lists& among, int32_t k) const {
  std::vector<uint32_t> all;
  all.reserve(positions.size() * k);
  for_each_batch(positions, Batch::bytes_for_each_query(k), [&](std::span<const uint32_t> part) {
    Batch batch(grid_, queries, part, k);
    batch.search_all(among);
    const std::vector<uint32_t> found = batch.nearest_positions();
    all.insert(all.end(), found.begin(), found.end());
  });
  return all;
}

void Search::place_centres() {
  centre_rows_ = grid_.upload(centres_);
  Space space = space_;
  space.rows = centre_rows_.data();
  std::vector<uint32_t> all(centres_.size() / space_.dims);
  std::iota(all.begin(), all.end(), 0);
  centre_list_.emplace(grid_, space, all);
}

// Every rank takes the same few steps of Lloyd's on the same sample.
void Search::train_centres(std::span<const uint32_t> among, int32_t count) {
  const size_t dims = space_.dims;
  for (const uint32_t position : sample_of(among, count, settings_.seed, Draw::first_centres)) {
    centres_.insert(centres_.end(), points_.row(position), points_.row(position) + dims);
  }
  place_centres();

  const std::vector<uint32_t> sample =
      sample_of(among, count * kTrainingPointsForAList, settings_.seed, Draw::training);
  for (int step = 0; step < kTrainingSteps; ++step) {
    const std::vector<uint32_t> labels = nearest(space_, sample, *centre_list_, 1);
    std::vector<std::vector<uint32_t>> members(count);
    for (size_t i = 0; i < sample.size(); ++i) members[labels[i]].push_back(sample[i]);
    parallel_for(count, grid_.threads(), [&](size_t list, int) {
      std::vector<double> sums(dims);
      for (const uint32_t position : members[list]) {
        for (size_t dim = 0; dim < dims; ++dim) sums[dim] += points_.row(position)[dim];
      }
      const auto size = static_cast<double>(members[list].size());
      for (size_t dim = 0; dim < dims && size > 0; ++dim) {
        centres_[list * dims + dim] = static_cast<float>(sums[dim] / size);
      }
    });
    place_centres();
  }
}

// A true neighbour is found if its list is probed. So the places of those lists in their queries'
// orders give the recall for every number of probes at once.
Search::Probing Search::choose_probes(std::span<const uint32_t> among, Communicator& ranks) const {
  std::vector<uint32_t> sample = sample_of(among, kRecallSample, settings_.seed, Draw::recall);
  Probing probing{.lists = lists_->count(), .sample = static_cast<int64_t>(sample.size())};
  std::erase_if(sample, [&](uint32_t position) {
    return position < points_.mine().begin || position >= points_.mine().end;
  });

  const size_t k = settings_.k;
  const std::vector<uint32_t> truth = nearest(space_, sample, *lists_, settings_.k);
  std::vector<int64_t> found_in_round(probing.lists);
  const size_t lists = probing.lists;
  // A few at a time, since each query has all the lists in its order.
  const size_t step = divide_up(kMostListsInOrder, lists);
  std::vector<uint32_t> round_of(lists);
  for (size_t first = 0; first < sample.size(); first += step) {
    const auto part = std::span(sample).subspan(first, std::min(step, sample.size() - first));
    const std::vector<uint32_t> orders = nearest(space_, part, *centre_list_, probing.lists);
    for (size_t query = 0; query < part.size(); ++query) {
      for (uint32_t round = 0; round < lists; ++round)
        round_of[orders[query * lists + round]] = round;
      for (size_t i = 1; i < k; ++i) {  // the first is the query, or a copy of it
        ++found_in_round[round_of[list_of_[truth[(first + query) * k + i]]]];
      }
    }
  }
  ranks.all_reduce(found_in_round, Communicator::Reduction::sum);

  const auto all = static_cast<double>(probing.sample * (settings_.k - 1));
  int64_t found = 0;
  do {
    found += found_in_round[probing.probes++];
  } while (static_cast<double>(found) < kWantedRecall * all);
  if (all > 0) probing.recall = static_cast<double>(found) / all;
  return probing;
}

void Search::search(const Space& queries, std::span<const uint32_t> positions,
                    std::span<const uint32_t> list_of, const std::function<void(const Batch&)>& use,
                    Progress* progress) const {
  const int32_t k = settings_.k;
  if (!probing_) {
    for_each_batch(positions, Batch::bytes_for_each_query(k), [&](std::span<const uint32_t> part) {
      Batch batch(grid_, queries, part, k, settings_.sorts);
      batch.search_all(*lists_, progress);
      use(batch);
    });
    return;
  }

  // Queries of one list probe much the same others, so they fill tiles best in one batch.
  std::vector<size_t> next_places(probing_->lists);
  for (const uint32_t position : positions) ++next_places[list_of[position]];
  std::exclusive_scan(next_places.begin(), next_places.end(), next_places.begin(), size_t{0});
  std::vector<uint32_t> by_list(positions.size());
  for (const uint32_t position : positions) by_list[next_places[list_of[position]]++] = position;

  const int64_t bytes =
      Batch::bytes_for_each_query(k) + Batch::bytes_for_each_query(probing_->probes);
  for_each_batch(by_list, bytes, [&](std::span<const uint32_t> part) {
    Batch probes(grid_, queries, part, probing_->probes);
    probes.search_all(*centre_list_);
    Batch batch(grid_, queries, part, k, settings_.sorts);
    batch.search_probed(*lists_, probes, progress);
    use(batch);
  });
}

void Search::run(const std::function<void(const Batch&)>& use, Progress* progress) const {
  search(space_, own_, list_of_, use, progress);
}

void Search::nearest_to(std::span<const float> rows, std::span<uint64_t> keys) const {
  const bool has_device = grid_.backend().has_device();
  const auto uploaded = has_device ? grid_.upload(rows) : BackendArray<float>();
  const auto found = grid_.array<uint64_t>(has_device ? keys.size() : 0);
  Space queries = space_;
  queries.rows = has_device ? uploaded.data() : rows.data();
  std::vector<uint32_t> positions(rows.size() / space_.dims), list_of;
  std::iota(positions.begin(), positions.end(), 0);
  if (probing_) list_of = nearest(queries, positions, *centre_list_, 1);

  const auto keep = [&](const Batch& batch) {
    batch.put_keys(has_device ? found.data() : keys.data());
  };
  search(queries, positions, list_of, keep, nullptr);
  grid_.copy(keys.data(), found.data(), found.size());
}

}  // namespace scpipe::neighbors
