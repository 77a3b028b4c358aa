// Kernels that copy a view's values out.
#include <algorithm>
#include <cstring>
#include <limits>

#include "kernels/backend/cpu/cpu_lane.hpp"
#include "kernels/backend/cpu/split_rows.hpp"

namespace scpipe {

void CpuLane::copy(void* to, const void* from, size_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

uint32_t CpuLane::gather(const Rows& rows, uint32_t first, size_t most_entries) {
  offsets_.assign(1, 0);
  indices_.clear();
  doubles_.clear();
  uint32_t slot = first;
  for (; slot < rows.slots && indices_.size() < most_entries; ++slot) {
    row_.unpack(rows, slot);
    row_.append_to(rows.column_of, indices_, doubles_);
    offsets_.push_back(static_cast<uint32_t>(indices_.size()));
  }
  return slot - first;
}

Block CpuLane::narrow(const Rows& rows, Buffer& memory) {
  gather(rows, 0, std::numeric_limits<size_t>::max());
  Block block = rows.block;
  block.entries = offsets_.back();
  block = block.placed_at(memory.room_for(block.packed_bytes()));
  for (uint32_t row = 0, slot = 0; row <= block.rows; ++row) {
    block.offsets[row] = offsets_[slot];
    if (slot < rows.slots && rows.row_of[slot] == row) ++slot;
  }
  with_type(block.gene_type, [&](auto zero) {
    using Gene = decltype(zero);
    std::transform(indices_.begin(), indices_.end(), static_cast<Gene*>(block.genes),
                   [&](int32_t column) { return static_cast<Gene>(rows.gene_of[column]); });
  });
  with_type(block.value_type, [&](auto zero) {
    std::copy(doubles_.begin(), doubles_.end(), static_cast<decltype(zero)*>(block.values));
  });
  return block;
}

Lane::SparseRows CpuLane::export_sparse(const Rows& rows, DType type) {
  gather(rows, 0, std::numeric_limits<size_t>::max());
  if (type == DType::f64)
    return {indices_, TypedSpan::of(doubles_.data(), doubles_.size()), offsets_};
  floats_.assign(doubles_.begin(), doubles_.end());
  return {indices_, TypedSpan::of(floats_.data(), floats_.size()), offsets_};
}

std::span<const float> CpuLane::export_dense(const Rows& rows) {
  floats_.assign(size_t{rows.slots} * rows.columns, 0);
  SplitRows split(rows, row_);
  for (uint32_t slot = 0; slot < rows.slots; ++slot) {
    split.unpack_whole(slot);
    float* out = floats_.data() + size_t{slot} * rows.columns;
    if (rows.dense) {
      std::copy_n(row_.values(), rows.columns, out);
      continue;
    }
    for (size_t i = 0; i < row_.size(); ++i) {
      out[rows.column_of[row_.genes()[i]]] = static_cast<float>(row_.values()[i]);
    }
  }
  return floats_;
}

}  // namespace scpipe
