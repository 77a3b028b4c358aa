#include "kernels/backend/bound_view.hpp"

namespace scpipe {

BoundView::BoundView(View view, Backend& backend) : view_(std::move(view)) {
  const auto upload = [&]<typename T>(const std::vector<T>& table) {
    return tables_.emplace_back(backend.upload(table)).template as<const T>();
  };
  rows_.genes = static_cast<int32_t>(view_.genes()->column_of.size());
  rows_.columns = view_.columns();
  rows_.column_of = upload(view_.genes()->column_of);
  rows_.gene_of = upload(view_.genes()->gene_of);
  rows_.is_shown = upload(view_.genes()->mask());
  rows_.dense = !view_.is_sparse();
  for (const View::Op& op : view_.ops()) {
    ElementOp& maths = rows_.ops[rows_.op_count++] = op.maths;
    if (op.by_gene) maths.by_gene = upload(*op.by_gene);
  }
}

Rows BoundView::over(const Block& block, int64_t first_cell, std::vector<uint32_t>& row_of) const {
  row_of.clear();
  const uint8_t* keep = view_.cells()->data() + first_cell;
  for (uint32_t row = 0; row < block.rows; ++row) {
    if (keep[row] != 0) row_of.push_back(row);
  }
  Rows rows = rows_;
  rows.block = block;
  rows.row_of = row_of.data();
  rows.slots = static_cast<uint32_t>(row_of.size());
  for (int32_t i = 0; i < rows.op_count; ++i) {
    if (const auto& by_cell = view_.ops()[i].by_cell) {
      rows.ops[i].by_cell = by_cell->data() + first_cell;
    }
  }
  return rows;
}

}  // namespace scpipe
