#include "pipeline/methods/gene_moments.hpp"

namespace scpipe {

double spread_of(double sum, double squares, double n) {
  const double mean_square = squares / n;
  const double spread = mean_square - (sum / n) * (sum / n);
  return spread <= kSumRounding * mean_square ? 0 : spread;
}

double Moments::mean(size_t column) const {
  return sums[column] / static_cast<double>(cells) + background[column];
}

double Moments::variance(size_t column) const {
  const auto n = static_cast<double>(cells);
  return cells < 2 ? 0 : spread_of(sums[column], squares[column], n) * (n / (n - 1));
}

void Moments::add(const Moments& more) {
  cells += more.cells;
  for (size_t column = 0; column < sums.size(); ++column) {
    sums[column] += more.sums[column];
    squares[column] += more.squares[column];
  }
}

Memory GeneMoments::memory(int64_t columns, int64_t groups) {
  const int64_t sums = ExactSums::bytes_for(2 * columns * groups);
  // The two sums as doubles, and again in the Moments beside their background.
  return {.host = 5 * int64_t{sizeof(double)} * columns * groups, .device = sums};
}

GeneMoments::GeneMoments(Analysis& analysis, const View& view, const Groups* groups)
    : split_(view.without_background()),
      groups_(groups),
      room_(analysis.store.reserve(memory(view.columns(), groups == nullptr ? 1 : groups->count()),
                                   "summing each gene in each batch")),
      sums_(analysis.backend, sum_count()) {}

size_t GeneMoments::sum_count() const {
  return size_t{2} * view().columns() * (groups_ == nullptr ? 1 : groups_->count());
}

void GeneMoments::visit(Visit& visit, const BoundView& view) const {
  const int32_t* group_of =
      groups_ == nullptr ? nullptr : groups_->of_cell.data() + visit.cells().begin;
  Rows rows = visit.rows(view);
  std::vector<uint32_t> row_of(rows.row_of, rows.row_of + rows.slots);
  std::erase_if(row_of, [&](uint32_t row) {
    return group_of != nullptr && group_of[row] == Groups::kLeftOut;
  });
  rows.row_of = row_of.data();
  rows.slots = static_cast<uint32_t>(row_of.size());
  visit.lane().gene_sums(rows, group_of, {.sum = true, .squares = true}, sums_.target());
}

std::vector<Moments> GeneMoments::reduce(Communicator& ranks) {
  const std::vector<double> all = sums_.reduce();
  const Mask& cells = *view().cells();
  const ptrdiff_t columns = view().columns();
  std::vector<Moments> each;
  auto next = all.begin();
  for (const int64_t size : groups_ == nullptr ? std::vector{ranks.sum(count_kept(cells))}
                                               : groups_->sizes(cells, ranks)) {
    each.push_back(
        {size, {next, next + columns}, {next + columns, next + 2 * columns}, split_.background});
    next += 2 * columns;
  }
  return each;
}

}  // namespace scpipe
