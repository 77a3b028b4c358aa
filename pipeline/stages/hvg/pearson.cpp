#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "kernels/backend/grid.hpp"
#include "kernels/residuals/zero_residuals.hpp"
#include "pipeline/stages/hvg/variance.hpp"
#include "pipeline/stages/hvg/work.hpp"

namespace scpipe::hvg {
namespace {

class TotalCells final : public Step {
 public:
  TotalCells(const Settings& settings, Work& work) : settings_(settings), work_(work) {}

  std::vector<View> prepare(Analysis& analysis) override {
    work_.cell_totals = totals_ = std::make_shared<std::vector<double>>(analysis.local_cells());
    return {analysis.measured(settings_.reading)};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    const auto sums = visit.lane().cell_sums(visit.rows(views[0]));
    for (size_t slot = 0; slot < sums.size(); ++slot) {
      (*totals_)[visit.cell(slot)] = sums[slot].total;
    }
  }

 private:
  const Settings& settings_;
  Work& work_;
  std::shared_ptr<std::vector<double>> totals_;
};

// Collective. How many of all ranks' cells have each total.
std::vector<TotalCount> count_totals(std::vector<double> totals, Communicator& ranks) {
  std::ranges::sort(totals);
  std::vector<TotalCount> counts;
  const auto add = [&](TotalCount more) {
    if (counts.empty() || counts.back().total != more.total) counts.push_back({more.total, 0});
    counts.back().cells += more.cells;
  };
  for (const double total : totals) add({total, 1});
  std::vector<TotalCount> everyones = ranks.all_gather(std::exchange(counts, {}));
  std::ranges::sort(everyones, {}, &TotalCount::total);
  for (const TotalCount& count : everyones) add(count);
  return counts;
}

// Every cell has a residual for every gene, but that of a zero depends only on the cell's total and
// the gene's share. So the sums are those of a matrix of zeros, taken over the distinct totals and
// shares, and corrected at the stored counts.
class RateResiduals final : public Step {
 public:
  RateResiduals(const Settings& settings, Work& work) : settings_(settings), work_(work) {}

  std::vector<View> prepare(Analysis& analysis) override {
    const View counts = analysis.measured(settings_.reading);
    const int64_t groups = work_.groups ? work_.groups->count() : 1;
    room_ = analysis.store.reserve(residual_memory(analysis.all_genes(), groups),
                                   "summing each gene's residuals in each batch");
    std::vector<double> table(groups * analysis.all_genes());
    for (const Batch& batch : work_.batches) {
      const std::vector<double> own = shares(batch);
      for (size_t column = 0; column < own.size(); ++column) {
        table[batch.group * analysis.all_genes() + counts.genes()->gene_of[column]] = own[column];
      }
    }
    shares_ = analysis.backend.upload(table);
    clip_ = settings_.clip.value_or(std::sqrt(size_of_first_batch(analysis)));
    const std::vector<double> stand_ins(
        counts.columns());  // visit() puts each batch's in their place

    std::vector<View> views;
    for (const View& values : {counts, counts.clip(0, 0)}) {
      views.push_back(values.pearson_residual(work_.cell_totals, stand_ins, settings_.theta)
                          .clip(-clip_, clip_));
      sums_.emplace_back(analysis.backend, 2 * groups * counts.columns());
    }
    return views;
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    const int32_t* group_of =
        work_.groups ? work_.groups->of_cell.data() + visit.cells().begin : nullptr;
    std::map<int32_t, std::vector<uint32_t>> rows_by_group;
    const Rows all = visit.rows(views[0]);
    for (const uint32_t row : std::span(all.row_of, all.slots)) {
      rows_by_group[group_of == nullptr ? 0 : group_of[row]].push_back(row);
    }
    rows_by_group.erase(Groups::kLeftOut);
    for (size_t index = 0; index < views.size(); ++index) {
      Rows rows = visit.rows(views[index]);
      rows.dense = false;  // only the stored counts
      for (const auto& [group, own] : rows_by_group) {
        rows.row_of = own.data();
        rows.slots = static_cast<uint32_t>(own.size());
        ElementOp& residual = rows.ops[rows.op_count - 2];
        residual.by_gene = shares_.as<double>() + int64_t{group} * rows.genes;
        visit.lane().gene_sums(rows, group_of, {.sum = true, .squares = true},
                               sums_[index].target());
      }
    }
  }

  void finish(Analysis& analysis) override {
    const std::vector<double> stored = sums_[0].reduce();
    const std::vector<double> displaced = sums_[1].reduce();
    std::map<int32_t, std::vector<double>> totals_by_group;
    const Mask& kept = *analysis.view.cells();
    for (size_t cell = 0; cell < kept.size(); ++cell) {
      if (kept[cell] == 0) continue;
      const int32_t group = work_.groups ? work_.groups->of_cell[cell] : 0;
      if (group != Groups::kLeftOut) totals_by_group[group].push_back((*work_.cell_totals)[cell]);
    }

    const Grid grid(analysis.backend, analysis.threads);
    const size_t columns = analysis.measured(analysis.view).columns();
    std::vector<std::vector<double>> variances;
    for (const Batch& batch : work_.batches) {
      const std::vector<ResidualSums> zeros = sums_of_zeros(
          grid, analysis.ranks,
          count_totals(std::move(totals_by_group[batch.group]), analysis.ranks), shares(batch));
      std::vector<double>& own = variances.emplace_back();
      for (size_t column = 0; column < columns; ++column) {
        const size_t sum = 2 * columns * batch.group + column;
        const size_t squares = sum + columns;
        own.push_back(spread_of(zeros[column].sum + (stored[sum] - displaced[sum]),
                                zeros[column].squares + (stored[squares] - displaced[squares]),
                                static_cast<double>(batch.moments.cells)));
      }
    }
    work_.variances.add(variances, settings_, analysis.threads);
  }

 private:
  static std::vector<double> shares(const Batch& batch) {
    std::vector<double> all = batch.moments.sums;
    const double total = std::accumulate(all.begin(), all.end(), 0.0);
    for (double& share : all) share = total == 0 ? 0 : share / total;
    return all;
  }

  // scanpy takes every batch's clip from the size of the one whose label sorts first.
  int64_t size_of_first_batch(Analysis& analysis) const {
    if (!work_.all_groups) return work_.all_cells.cells;
    const std::vector<std::string>& names = work_.all_groups->names;
    const std::vector<int64_t> sizes =
        work_.all_groups->sizes(*analysis.view.cells(), analysis.ranks);
    const Column& labels = *analysis.obs.find(*settings_.batch_key);
    const bool is_text =
        (labels.categories ? *labels.categories : labels).kind == Column::Kind::text;
    const auto order = [&](size_t group) {
      return std::tuple(sizes[group] == 0, is_text ? 0 : std::strtod(names[group].c_str(), nullptr),
                        names[group]);
    };
    size_t first = 0;
    for (size_t group = 1; group < names.size(); ++group) {
      if (order(group) < order(first)) first = group;
    }
    return sizes[first];
  }

  // Collective. For each share. The ranks divide the distinct ones among them.
  std::vector<ResidualSums> sums_of_zeros(const Grid& grid, Communicator& ranks,
                                          const std::vector<TotalCount>& totals,
                                          const std::vector<double>& shares) const {
    std::vector<double> distinct = shares;
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    const auto start = [&](int rank) {
      return distinct.begin() + std::ssize(distinct) * rank / ranks.size();
    };
    const auto mine = grid.upload(std::vector(start(ranks.rank()), start(ranks.rank() + 1)));
    const auto totals_there = grid.upload(totals);
    const auto out = grid.array<ResidualSums>(mine.size());
    grid.call(ZeroResiduals{totals_there.data(), totals.size(), mine.data(), mine.size(),
                            1 / settings_.theta, clip_, out.data()});
    const std::vector<ResidualSums> by_distinct = ranks.all_gather(grid.download(out));
    std::vector<ResidualSums> sums;
    sums.reserve(shares.size());
    for (const double share : shares) {
      sums.push_back(by_distinct[std::ranges::lower_bound(distinct, share) - distinct.begin()]);
    }
    return sums;
  }

  const Settings& settings_;
  Work& work_;
  BlockStore::Reservation room_;
  Buffer shares_;  // of each gene of var, in each group
  double clip_ = 0;
  std::vector<ExactSums> sums_;  // at the stored counts: of those, and of zeros in their place
};

}  // namespace

std::unique_ptr<Step> total_cells(const Settings& settings, Work& work) {
  return std::make_unique<TotalCells>(settings, work);
}

std::unique_ptr<Step> rate_residuals(const Settings& settings, Work& work) {
  return std::make_unique<RateResiduals>(settings, work);
}

Memory residual_memory(int64_t genes, int64_t groups) {
  const Memory sums = GeneMoments::memory(genes, groups);
  const int64_t table = groups * genes * static_cast<int64_t>(sizeof(double));
  return {.host = 2 * sums.host + table, .device = 2 * sums.device + table};
}

}  // namespace scpipe::hvg
