#include "pipeline/stages/scrublet/samples.hpp"

#include <cmath>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "pipeline/methods/order_statistics.hpp"
#include "pipeline/methods/variable_genes/dispersion.hpp"

namespace scpipe::scrublet {
namespace {

constexpr double kLeastCellsOfAGene = 3;
constexpr uint32_t kLeastGenesOfACell = 3;
// Genes are summed at this total, before the median that they are wanted at is known.
constexpr double kInterimTotal = 1e4;

// For each member of the wave, the number of its cells that have each column.
std::vector<double> count_detections(Analysis& analysis, const View& counts,
                                     const Samples::Wave& wave, size_t members) {
  const BoundView view(wave.view, analysis.backend);
  ExactSums sums(analysis.backend, members * counts.columns());
  analysis.store.for_each_block(wave.pass, [&](Visit& visit) {
    visit.lane().gene_sums(visit.rows(view), wave.member_of.data() + visit.cells().begin,
                           {.nonzero = true}, sums.target());
  });
  return sums.reduce();
}

// Sets the totals of the wave's cells. Returns each member's sums, and then squares, of the
// normalised counts.
std::vector<double> sum_normalised(Analysis& analysis, Samples& samples, const Samples::Wave& wave,
                                   const std::vector<std::vector<int32_t>>& detected) {
  const View within = wave.within(detected);
  const auto factors = std::make_shared<std::vector<double>>(samples.totals.size());
  const BoundView counts(within, analysis.backend);
  const BoundView normalised(within.multiply_by_cell(factors), analysis.backend);
  ExactSums sums(analysis.backend, 2 * detected.size() * within.columns());
  analysis.store.for_each_block(wave.pass, [&](Visit& visit) {
    const auto cell_sums = visit.lane().cell_sums(visit.rows(counts));
    for (size_t slot = 0; slot < cell_sums.size(); ++slot) {
      if (cell_sums[slot].nonzero < kLeastGenesOfACell) continue;
      samples.totals[visit.cell(slot)] = cell_sums[slot].total;
      (*factors)[visit.cell(slot)] = kInterimTotal / cell_sums[slot].total;
    }
    visit.lane().gene_sums(visit.rows(normalised), wave.member_of.data() + visit.cells().begin,
                           {.sum = true, .squares = true}, sums.target());
  });
  return sums.reduce();
}

std::vector<int32_t> variable_among(const std::vector<int32_t>& detected, const Sample& sample,
                                    std::span<const double> sums, std::span<const double> squares) {
  if (sample.cells < 2 || detected.empty()) return {};
  const double factor = sample.median_total / kInterimTotal;
  Moments moments{.cells = sample.cells, .background = std::vector<double>(detected.size())};
  for (const int32_t column : detected) {
    moments.sums.push_back(sums[column] * factor);
    moments.squares.push_back(squares[column] * factor * factor);
  }
  const std::vector<hvg::Gene> genes = hvg::rate_by_dispersion({.moments = std::move(moments)}, {});
  std::vector<int32_t> variable;
  for (size_t i = 0; i < detected.size(); ++i) {
    if (genes[i].chosen) variable.push_back(detected[i]);
  }
  return variable;
}

void choose_for_wave(Analysis& analysis, Samples& samples, std::span<Sample> members) {
  const Samples::Wave wave(samples, members);
  const size_t columns = samples.counts.columns();
  const std::vector<double> detections =
      count_detections(analysis, samples.counts, wave, members.size());
  std::vector<std::vector<int32_t>> detected(members.size());
  parallel_for(members.size(), analysis.threads, [&](size_t i, int) {
    for (size_t column = 0; column < columns; ++column) {
      if (detections[i * columns + column] < kLeastCellsOfAGene) continue;
      detected[i].push_back(static_cast<int32_t>(column));
    }
  });
  const std::vector<double> sums = sum_normalised(analysis, samples, wave, detected);

  std::vector<double> totals = samples.totals;
  std::vector<int64_t> cells(members.size());
  for (size_t cell = 0; cell < totals.size(); ++cell) {
    if ((*wave.view.cells())[cell] == 0) totals[cell] = NAN;
    if (!std::isnan(totals[cell])) ++cells[wave.member_of[cell]];
  }
  analysis.ranks.all_reduce(cells, Communicator::Reduction::sum);
  const std::vector<double> medians =
      group_medians(totals, wave.member_of, static_cast<int32_t>(members.size()), analysis.ranks);
  parallel_for(members.size(), analysis.threads, [&](size_t i, int) {
    Sample& sample = members[i];
    sample.cells = cells[i];
    sample.median_total = medians[i];
    const auto own = std::span(sums).subspan(2 * i * columns, 2 * columns);
    sample.genes = variable_among(detected[i], sample, own.first(columns), own.last(columns));
    for (const int32_t column : sample.genes) {
      sample.entries += static_cast<int64_t>(detections[i * columns + column]);
    }
  });
}

}  // namespace

Samples::Wave::Wave(const Samples& samples, std::span<const Sample> members)
    : member_of(samples.totals.size()) {
  std::vector<int32_t> of_group(samples.groups.count(), -1);
  for (size_t i = 0; i < members.size(); ++i) of_group[members[i].group] = static_cast<int32_t>(i);
  auto cells = std::make_shared<Mask>(*samples.counts.cells());
  for (size_t cell = 0; cell < cells->size(); ++cell) {
    const int32_t member = of_group[samples.groups.of_cell[cell]];
    if (member < 0) (*cells)[cell] = 0;
    member_of[cell] = std::max(member, 0);
  }
  view = samples.counts.with_cells(cells);
  pass = Pass::of(samples.counts, std::move(cells));
}

View Samples::Wave::within(const std::vector<std::vector<int32_t>>& columns) const {
  std::vector<double> caps(columns.size() * view.columns());
  for (size_t member = 0; member < columns.size(); ++member) {
    for (const int32_t column : columns[member]) caps[member * view.columns() + column] = INFINITY;
  }
  return view.cap_by_gene(
      caps, std::make_shared<std::vector<double>>(member_of.begin(), member_of.end()));
}

Memory Samples::memory_for_each(int64_t genes) {
  constexpr int64_t kTable = sizeof(double);
  return {.host = 6 * kTable * genes,
          .device = ExactSums::bytes_for(2 * genes) + 4 * kTable * genes};
}

void Samples::choose_genes(Analysis& analysis) {
  totals.assign(analysis.local_cells(), NAN);
  const std::vector<int64_t> sizes = groups.sizes(*counts.cells(), analysis.ranks);
  for (int32_t group = 0; group + 1 < groups.count(); ++group) {
    if (sizes[group] > 0) all.push_back({group, sizes[group]});
  }
  if (counts.columns() == 0) return;

  const auto room =
      analysis.room_for(memory_for_each(analysis.all_genes()), 1,
                        std::min(std::ssize(all), most_in_a_wave(analysis.all_genes())),
                        "scrublet's choice of genes");
  for (int64_t first = 0; first < std::ssize(all); first += room.count) {
    const int64_t count = std::min(room.count, std::ssize(all) - first);
    log::debug("scrublet: choosing the genes of {} samples", count);
    choose_for_wave(analysis, *this, std::span(all).subspan(first, count));
  }
}

}  // namespace scpipe::scrublet
