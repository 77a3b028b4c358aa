#include "pipeline/stages/ingest/cell_sample.hpp"

#include <numeric>

#include "core/random.hpp"
#include "kernels/math/atomics.hpp"
#include "pipeline/methods/kmeans/lloyd.hpp"

namespace scpipe::ingest {
namespace {

constexpr int64_t kSampledCells = 4096, kFewestToCluster = 150;
constexpr int64_t kTellingGenes = 1000, kAxes = 20, kMostOwnClusters = 24;

// Those whose variance is furthest above that of genes with a like mean, in var's order.
std::vector<int32_t> telling_genes(std::span<const double> means,
                                   std::span<const double> variances) {
  constexpr size_t kInABin = 200;
  std::vector<int32_t> order;
  for (int32_t gene = 0; gene < std::ssize(means); ++gene) {
    if (variances[gene] > 1e-4) order.push_back(gene);
  }
  std::ranges::stable_sort(order, {}, [&](int32_t gene) { return means[gene]; });
  const auto dispersion = [&](int32_t gene) { return variances[gene] / means[gene]; };
  std::vector<double> excess(means.size());
  for (size_t first = 0; first < order.size(); first += kInABin) {
    const auto bin = std::span(order).subspan(first, std::min(kInABin, order.size() - first));
    std::vector<double> usual = mapped(bin, dispersion);
    std::ranges::sort(usual);
    for (const int32_t gene : bin)
      excess[gene] = (dispersion(gene) - usual[usual.size() / 2]) * std::sqrt(means[gene]);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int32_t gene) { return excess[gene]; });
  order.resize(std::min<size_t>(order.size(), kTellingGenes));
  std::ranges::sort(order);
  return order;
}

pca::SparseCells of_all_ranks(const pca::SparseCells& own, Communicator& ranks) {
  std::vector<uint32_t> lengths(own.offsets.size() - 1);
  for (size_t row = 0; row < lengths.size(); ++row)
    lengths[row] = own.offsets[row + 1] - own.offsets[row];
  pca::SparseCells all{.columns = own.columns, .entries = ranks.all_gather(own.entries)};
  for (const uint32_t length : ranks.all_gather(lengths))
    all.offsets.push_back(all.offsets.back() + length);
  return all;
}

std::vector<float> coordinates_of(const pca::SparseCells& cells, std::span<const double> means,
                                  const Matrix& axes) {
  std::vector<float> coordinates;
  std::vector<double> centre(kAxes);
  for (int64_t axis = 0; axis < kAxes; ++axis) centre[axis] = dot(means, axes.column(axis));
  for (size_t row = 0; row + 1 < cells.offsets.size(); ++row) {
    for (int64_t axis = 0; axis < kAxes; ++axis) {
      double sum = -centre[axis];
      for (uint32_t i = cells.offsets[row]; i < cells.offsets[row + 1]; ++i)
        sum += cells.entries[i].value * axes(cells.entries[i].column, axis);
      coordinates.push_back(static_cast<float>(sum));
    }
  }
  return coordinates;
}

}  // namespace

Memory CellSample::memory(const Input& input) {
  constexpr int64_t kMostGenesInACell = 6000;
  const int64_t cells = std::min(kSampledCells, input.total_cells());
  const int64_t in_a_cell = std::min(
      kMostGenesInACell, input.total_entries() / std::max<int64_t>(input.total_cells(), 1));
  const int64_t tables = input.gene_count() * (2 * kMostOwnClusters + 12) * int64_t{sizeof(double)};
  return Memory{.host = cells * in_a_cell * int64_t{sizeof(ThinProduct::Entry)} + tables} +
         pca::sparse_axes_memory(cells, kTellingGenes,
                                 cells * std::min(in_a_cell, kTellingGenes / 2), kAxes);
}

CellSample::CellSample(const View& counts, Analysis& analysis)
    : analysis_(analysis),
      room_(analysis.store.reserve(memory(analysis.input), "ingest's sample of the cells")) {
  auto sampled = std::make_shared<Mask>(*counts.cells());
  const int64_t own = count_kept(*sampled);
  const int64_t all = analysis.ranks.sum(own), first = analysis.ranks.sum_before(own);
  int64_t place = 0;
  for (uint8_t& is_sampled : *sampled) {
    if (is_sampled == 0) continue;
    is_sampled =
        random_uniform(1, first + place) * static_cast<double>(all) <= kSampledCells ? 1 : 0;
    if (is_sampled != 0) places_.push_back(place);
    ++place;
  }
  sampled_before_ = kept_before_blocks(analysis.store.blocks(), *sampled);
  cells_.resize(places_.size());
  view_ = counts.with_cells(std::move(sampled));
}

void CellSample::visit(Visit& visit, const BoundView& view) {
  const int64_t first = sampled_before_[visit.index()];
  if (sampled_before_[visit.index() + 1] == first) return;
  const Lane::SparseRows rows = visit.lane().export_sparse(visit.rows(view), DType::f32);
  for (size_t slot = 0; slot + 1 < rows.offsets.size(); ++slot) {
    const uint32_t begin = rows.offsets[slot];
    const auto counts = rows.values.as<float>().subspan(begin, rows.offsets[slot + 1] - begin);
    Cell& cell = cells_[first + slot];
    cell.depth = std::accumulate(counts.begin(), counts.end(), 0.0);
    cell.entries.resize(counts.size());
    for (size_t i = 0; i < counts.size(); ++i) {
      cell.entries[i] = {rows.columns[begin + i],
                         static_cast<float>(std::log1p(counts[i] * kTotal / cell.depth))};
    }
  }
}

double CellSample::mean_depth() const {
  int64_t total = 0;
  for (const Cell& cell : cells_) total += std::llround(std::min(cell.depth, 1e12));
  return static_cast<double>(std::max<int64_t>(analysis_.ranks.sum(total), 1)) /
         static_cast<double>(analysis_.ranks.sum(std::ssize(cells_)));
}

CellSample::Means CellSample::means(const std::function<double(double)>& transform,
                                    std::span<const int32_t> labels, int32_t groups) const {
  constexpr double kUnit = 0x1p-24;
  const size_t genes = view_.columns();
  Means found{std::vector<int64_t>(groups)};
  std::vector<int64_t> sums(groups * genes);
  parallel_ranges(cells_.size(), 256, analysis_.threads, [&](size_t cell, size_t end, int) {
    for (; cell < end; ++cell) {
      const int32_t group = labels.empty() ? 0 : labels[cell];
      atomic::add(&found.cells[group], 1);
      for (const ThinProduct::Entry& entry : cells_[cell].entries)
        atomic::add(&sums[group * genes + entry.column],
                    static_cast<int64_t>(transform(entry.value) / kUnit));
    }
  });
  analysis_.ranks.all_reduce(sums, Communicator::Reduction::sum);
  analysis_.ranks.all_reduce(found.cells, Communicator::Reduction::sum);
  for (size_t i = 0; i < sums.size(); ++i) {
    found.values.push_back(static_cast<double>(sums[i]) * kUnit /
                           static_cast<double>(std::max<int64_t>(found.cells[i / genes], 1)));
  }
  return found;
}

pca::SparseCells CellSample::own_rows(std::span<const int32_t> numbers,
                                      std::span<const double> scales) const {
  pca::SparseCells rows{.columns = std::ssize(scales)};
  for (const Cell& cell : cells_) {
    for (const ThinProduct::Entry& entry : cell.entries) {
      const int32_t number = numbers[entry.column];
      if (number >= 0)
        rows.entries.push_back({number, static_cast<float>(entry.value * scales[number])});
    }
    rows.offsets.push_back(static_cast<uint32_t>(rows.entries.size()));
  }
  return rows;
}

std::optional<CellSample::Clusters> CellSample::cluster() const {
  const Means all = means([](double value) { return value; });
  std::vector<double> variances = means([](double value) { return value * value; }).values;
  for (size_t gene = 0; gene < variances.size(); ++gene)
    variances[gene] -= all.values[gene] * all.values[gene];
  const std::vector<int32_t> chosen = telling_genes(all.values, variances);
  if (all.cells[0] < kFewestToCluster || std::ssize(chosen) < pca::fewest_rough_columns(kAxes))
    return std::nullopt;

  // Halfway to unit variance, so that neither the abundant genes nor the rare ones decide alone.
  const auto scales =
      mapped(chosen, [&](int32_t gene) { return std::pow(variances[gene], -0.25); });
  std::vector<int32_t> numbers(variances.size(), -1);
  std::vector<double> centre;
  for (const int32_t gene : chosen) {
    numbers[gene] = static_cast<int32_t>(centre.size());
    centre.push_back(all.values[gene] * scales[centre.size()]);
  }
  const pca::SparseCells own = own_rows(numbers, scales);
  const Matrix axes = pca::sparse_axes(Grid(analysis_.backend, analysis_.threads),
                                       of_all_ranks(own, analysis_.ranks), centre, kAxes);
  const std::vector<float> coordinates = coordinates_of(own, centre, axes);
  kmeans::PointSet points(analysis_, coordinates, kAxes);
  const auto count = static_cast<int32_t>(
      std::min<int64_t>(std::llround(std::sqrt(all.cells[0])) / 3, kMostOwnClusters));
  constexpr int64_t kSteps = 30;
  const kmeans::Fit fit = kmeans::refine(points, kmeans::seed_centres(points, count, 1), kSteps, 0);

  // The nearest centre c is that with the most of x'c - c'c / 2.
  Clusters found{points.labels()};
  model::LinearMap& map = found.scores;
  using Kind = model::Operation::Kind;
  map.recipe = {{analysis_.fits.gene_names(),
                 mapped(chosen, [&](int32_t column) { return view_.genes()->gene_of[column]; })},
                {{.kind = Kind::normalize_total,
                  .constants = {kTotal},
                  .counted = analysis_.fits.genes_of(view_)},
                 {.kind = Kind::log1p, .constants = {1}}}};
  map.means = mapped(chosen, [&](int32_t gene) { return all.values[gene]; });
  map.weights.resize(chosen.size() * count);
  map.offsets.resize(count);
  for (int32_t cluster = 0; cluster < count; ++cluster) {
    for (int64_t axis = 0; axis < kAxes; ++axis) {
      const double at = fit.centres[cluster * kAxes + axis];
      map.offsets[cluster] -= at * at / 2;
      for (int64_t gene = 0; gene < axes.rows; ++gene)
        map.weights[gene * count + cluster] += at * axes(gene, axis) * scales[gene];
    }
  }
  return found;
}

}  // namespace scpipe::ingest
