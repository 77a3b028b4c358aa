#include "pipeline/stages/ingest/symphony.hpp"

#include <numeric>

#include "pipeline/methods/kmeans/lloyd.hpp"
#include "pipeline/methods/soft_clustering.hpp"

namespace scpipe::ingest {
namespace {

using harmony::CellSet;

constexpr double kRidge = 1;

// The cells' weights in the clusters, some cells at a time. The sums are of integers, so the
// cut changes nothing.
class SoftAssignment {
 public:
  SoftAssignment(Analysis& analysis, const model::SoftCentres& centres, const QueryBatches& batches,
                 std::span<const float> coordinates, int32_t dims)
      : grid_(analysis.backend, analysis.threads),
        batches_(batches),
        coordinates_(coordinates),
        sigma_(static_cast<float>(centres.sigma)),
        shape_{dims, static_cast<int32_t>(centres.sizes.size()), 1,
               analysis.ranks.sum(std::ssize(batches.of_cell)),
               harmony::largest_size(coordinates, analysis, "ingest")},
        directions_(shape_),
        design_{{0, batches.count}, {}, std::vector<int32_t>(batches.count)} {
    std::iota(design_.levels_of_batch.begin(), design_.levels_of_batch.end(), 0);
    // An empty cluster has no direction, and goes where the largest does.
    const auto largest = std::ranges::max_element(centres.sizes) - centres.sizes.begin();
    for (int32_t cluster = 0; cluster < shape_.clusters; ++cluster) {
      const double* mean = &centres.means[(centres.sizes[cluster] > 0 ? cluster : largest) * dims];
      directions_.point(cluster, std::vector<float>(mean, mean + dims));
    }
    constexpr int64_t kLeastCells = 1024, kMostAtOnce = 1 << 20;
    const int64_t most = analysis.ranks.max(std::ssize(batches.of_cell));
    tables_ = analysis.store.reserve(correction_memory(0, dims, shape_.clusters, batches.count),
                                     "ingest's correction of the batches");
    room_ = analysis.room_for(correction_memory(1, dims, shape_.clusters, 0), kLeastCells,
                              std::min(most, kMostAtOnce), "ingest's correction");
    parts_ = divide_up(most, room_.count);
  }

  // A cluster's weight in each batch, and its weighted sums: clusters x batches x (1 + dims).
  std::vector<double> weigh() {
    std::vector<int64_t> sums;
    harmony::Cells units;
    for_each_part([&](CellSet& cells, Range) {
      const std::vector<int64_t> more = cells.weigh();
      sums.resize(more.size());
      std::ranges::transform(sums, more, sums.begin(), std::plus());
      units = cells.cells();
    });
    unit_ = 1.0 / units.whole_weight;
    std::vector<double> table;
    for (size_t cluster = 0; cluster < size_t(shape_.clusters); ++cluster) {
      const auto sum = [&](size_t row) {
        return static_cast<double>(sums[row * units.padded_clusters + cluster]) * unit_;
      };
      for (size_t batch = 0; batch < size_t(batches_.count); ++batch) {
        table.push_back(sum(batch));
        for (int32_t dim = 0; dim < shape_.dims; ++dim)
          table.push_back(sum(batches_.count + batch * shape_.dims + dim) / units.coordinate_scale);
      }
    }
    return table;
  }

  // After weigh(). `effects` is clusters x batches x dims.
  void subtract(const std::vector<double>& effects, std::span<float> to) {
    const size_t dims = shape_.dims, padded = harmony::Shape::padded(shape_.dims);
    const size_t clusters = shape_.clusters, batches = batches_.count;
    std::vector<float> laid_out(batches * clusters * padded);
    for (size_t i = 0; i < effects.size(); ++i) {
      const size_t cluster = i / dims / batches, batch = i / dims % batches;
      laid_out[(batch * clusters + cluster) * padded + i % dims] =
          static_cast<float>(effects[i] * unit_);
    }
    for_each_part([&](CellSet& cells, Range part) {
      cells.correct(laid_out);
      cells.read_corrected(to.subspan(part.begin * dims, part.size() * dims));
    });
  }

 private:
  void for_each_part(const std::function<void(CellSet&, Range)>& use) {
    const int64_t cells = std::ssize(batches_.of_cell);
    for (int64_t index = 0; index < parts_; ++index) {
      const Range part{cells * index / parts_, cells * (index + 1) / parts_};
      if (parts_ > 1 || !cells_) {
        const auto first = batches_.of_cell.begin();
        cells_.emplace(grid_, design_, shape_,
                       coordinates_.subspan(part.begin * shape_.dims, part.size() * shape_.dims),
                       CellSet::Labels{{first + part.begin, first + part.end},
                                       std::vector<int32_t>(part.size())});
        cells_->measure(directions_.values(), sigma_);
        cells_->keep_weights(
            0, std::vector<float>(size_t{1} * batches_.count * cells_->cells().padded_clusters, 1));
      }
      use(*cells_, part);
    }
  }

  Grid grid_;
  const QueryBatches& batches_;
  std::span<const float> coordinates_;
  float sigma_;
  harmony::Shape shape_;
  harmony::UnitCentres directions_;
  harmony::Design design_;
  BlockStore::Reservation tables_;
  Analysis::Room room_;
  int64_t parts_ = 0;
  double unit_ = 1;
  std::optional<CellSet> cells_;
};

}  // namespace

Memory correction_memory(int64_t cells, int64_t dims, int64_t clusters, int64_t batches) {
  const int64_t width = clusters + harmony::kPadding;
  const int64_t table = batches * width * (dims + harmony::kPadding);
  return {.host = 40 * cells + 36 * table,
          .device = 4 * cells * (2 * dims + width + 3) + 12 * table};
}

std::vector<float> correct(Analysis& analysis, const model::SoftCentres& centres,
                           const QueryBatches& batches, std::span<const float> coordinates,
                           std::span<float> to, int32_t dims) {
  const size_t count = batches.count, row = dims + 1;
  std::vector<float> shifts(count * dims);
  if (centres.sizes.empty()) {
    if (to.data() != coordinates.data()) std::ranges::copy(coordinates, to.begin());
    return shifts;
  }
  SoftAssignment assignment(analysis, centres, batches, coordinates, dims);
  const std::vector<double> table = assignment.weigh();

  // The ridge regression in closed form. The reference's cells count towards the intercept alone.
  std::vector<double> effects, totals(count * row);
  for (size_t cluster = 0; cluster < centres.sizes.size(); ++cluster) {
    const auto sums = [&](size_t batch) {
      return std::span(table).subspan((cluster * count + batch) * row, row);
    };
    std::vector<double> intercept(row);
    intercept[0] = centres.sizes[cluster];
    add_scaled(std::span(intercept).subspan(1), intercept[0],
               std::span(centres.means).subspan(cluster * dims, dims));
    for (size_t batch = 0; batch < count; ++batch)
      add_scaled(intercept, kRidge / (sums(batch)[0] + kRidge), sums(batch));
    for (size_t batch = 0; batch < count; ++batch) {
      const double weight = sums(batch)[0];
      totals[batch * row] += weight;
      for (size_t dim = 1; dim < row; ++dim) {
        const double expected = weight > 0 ? weight * intercept[dim] / intercept[0] : 0;
        effects.push_back((sums(batch)[dim] - expected) / (weight + kRidge));
        totals[batch * row + dim] += weight * effects.back();
      }
    }
  }
  assignment.subtract(effects, to);
  for (size_t i = 0; i < shifts.size(); ++i) {
    const double* total = &totals[i / dims * row];
    if (total[0] > 0) shifts[i] = static_cast<float>(total[1 + i % dims] / total[0]);
  }
  return shifts;
}

model::SoftCentres soft_centres_of(Analysis& analysis, std::span<const float> reference,
                                   int32_t dims) {
  constexpr int64_t kMostCells = 20'000, kCellsInACluster = 30, kMostClusters = 100, kSteps = 10;
  const int64_t all = std::ssize(reference) / dims, sampled = std::min(all, kMostCells);
  const int64_t rank = analysis.ranks.rank(), ranks = analysis.ranks.size();
  std::vector<float> sample, unit;
  for (int64_t i = sampled * rank / ranks; i < sampled * (rank + 1) / ranks; ++i) {
    const auto point = reference.subspan(i * all / sampled * dims, dims);
    const float inverse = harmony::inverse_length(point.data(), dims);
    for (const float value : point) sample.push_back(value), unit.push_back(value * inverse);
  }
  const auto clusters =
      static_cast<int32_t>(std::clamp<int64_t>(all / kCellsInACluster, 1, kMostClusters));
  kmeans::PointSet points(analysis, unit, dims);
  const kmeans::Fit fit =
      kmeans::refine(points, kmeans::seed_centres(points, clusters, 1), kSteps, 0);

  model::SoftCentres centres{.sizes = std::vector<double>(clusters, 1),
                             .means = {fit.centres.begin(), fit.centres.end()}};
  const QueryBatches one{1, std::vector<int32_t>(sample.size() / dims)};
  const std::vector<double> table = SoftAssignment(analysis, centres, one, sample, dims).weigh();
  for (size_t cluster = 0; cluster < centres.sizes.size(); ++cluster) {
    const double* sums = &table[cluster * (dims + 1)];
    centres.sizes[cluster] = sums[0] * static_cast<double>(all) / static_cast<double>(sampled);
    for (int32_t dim = 0; dim < dims && sums[0] > 0; ++dim)
      centres.means[cluster * dims + dim] = sums[dim + 1] / sums[0];
  }
  return centres;
}

}  // namespace scpipe::ingest
