#include "pipeline/output/matrix_export.hpp"

namespace scpipe {
namespace {

// How many values a lane hands over at once.
constexpr size_t kPieceEntries = size_t{1} << 19;

}  // namespace

MatrixExport::MatrixExport(std::string key, const View& view, Analysis& analysis, bool dense)
    : key_(std::move(key)),
      view_(view, analysis.backend),
      dense_(dense || !view.is_sparse()),
      entries_(analysis.local_cells(), view.columns()) {}

void MatrixExport::count(Visit& visit) {
  if (dense_) return;
  const auto sums = visit.lane().cell_sums(visit.rows(view_));
  for (size_t slot = 0; slot < sums.size(); ++slot) entries_[visit.cell(slot)] = sums[slot].nonzero;
}

void MatrixExport::lay_out(AnnDataWriter& writer, Analysis& analysis) {
  if (dense_) {
    sink_ = &writer.add_dense(key_, view().columns(), type_);
    return;
  }
  // Counts stay exact.
  if (view().ops().empty() && analysis.store.needs_double(view().source(), analysis.ranks))
    type_ = DType::f64;
  std::vector<uint32_t> of_kept;
  of_kept.reserve(entries_.size());
  const Mask& kept = *view().cells();
  for (size_t cell = 0; cell < entries_.size(); ++cell) {
    if (kept[cell] != 0) of_kept.push_back(entries_[cell]);
  }
  sink_ = &writer.add_sparse(key_, view().columns(), type_, of_kept);
}

void MatrixExport::write(Visit& visit, int64_t first_row) const {
  const Rows rows = visit.rows(view_);
  for (uint32_t first = 0, last = 0; first < rows.slots; first = last) {
    for (size_t entries = 0; last < rows.slots && entries < kPieceEntries; ++last) {
      entries += entries_[visit.cell(last)];
    }
    const Rows piece = rows.slice(first, last - first);
    const Range written{first_row + first, first_row + last};
    if (!dense_) {
      const Lane::SparseRows sparse = visit.lane().export_sparse(piece, type_);
      sink_->write(written, sparse.columns, sparse.values);
    } else {
      const std::span<const float> dense = visit.lane().export_dense(piece);
      sink_->write(written, {}, TypedSpan::of(dense.data(), dense.size()));
    }
  }
}

}  // namespace scpipe
