#include "kernels/backend/cuda/cuda_lane.hpp"

#include "kernels/backend/cuda/lane_access.hpp"
#include "kernels/backend/cuda/launchers.hpp"

namespace scpipe::cuda {
namespace {

// Enough for a usual block, since growing pinned memory stalls every lane.
constexpr size_t kFirstOutbox = size_t{1} << 17;
constexpr size_t kFirstResults = size_t{1} << 20;
constexpr uint32_t kSparseTileEntries = 1 << 22;

}  // namespace

const Stream& stream_of(Lane& lane) {
  use_device();
  return static_cast<CudaLane&>(lane).stream();
}

std::pmr::memory_resource* memory_of(Lane& lane) {
  return &static_cast<CudaLane&>(lane).device().memory;
}

CudaLane::CudaLane(Device& device)
    : device_(device),
      outbox_(&device.pinned, kFirstOutbox),
      inbox_(&device.memory, kFirstOutbox),
      results_(&device.pinned, kFirstResults),
      scratch_(&device.memory) {}

void CudaLane::copy(void* to, const void* from, size_t bytes) {
  device_.copier.copy(to, from, bytes, stream_);
}

CudaLane::Sent CudaLane::send(const Rows& rows, std::span<const std::byte> extra) {
  const size_t by_cell_bytes = rows.block.rows * sizeof(double);
  size_t total = rows.slots * sizeof(uint32_t) + extra.size();
  for (int32_t i = 0; i < rows.op_count; ++i) total += rows.ops[i].by_cell ? by_cell_bytes : 0;
  std::byte* from = outbox_.room_for(total);
  std::byte* to = inbox_.room_for(total);
  size_t used = 0;
  const auto pack = [&](const void* data, size_t bytes) {
    if (bytes > 0) std::memcpy(from + used, data, bytes);
    return static_cast<const void*>(to + std::exchange(used, used + bytes));
  };

  Sent sent{rows, nullptr};
  for (int32_t i = 0; i < rows.op_count; ++i) {  // doubles first, for their alignment
    const double*& by_cell = sent.rows.ops[i].by_cell;
    if (by_cell != nullptr) by_cell = static_cast<const double*>(pack(by_cell, by_cell_bytes));
  }
  sent.rows.row_of = static_cast<const uint32_t*>(pack(rows.row_of, rows.slots * sizeof(uint32_t)));
  if (!extra.empty()) sent.extra = pack(extra.data(), extra.size());
  stream_.start_copy(to, from, total);
  return sent;
}

Rows CudaLane::resident(const Rows& rows) {
  const Sent sent = send(rows);
  stream_.wait();
  return sent.rows;
}

std::span<const CellSum> CudaLane::cell_sums(const Rows& rows) {
  if (rows.slots == 0) return {};
  auto* out = results_.room_for<CellSum>(rows.slots);
  start_cell_sums(stream_, send(rows).rows, out);
  stream_.wait();
  return {out, rows.slots};
}

std::span<const double> CudaLane::top_sums(const Rows& rows, std::span<const int32_t> tops) {
  const size_t count = rows.slots * tops.size();
  if (count == 0) return {};
  auto* out = results_.room_for<double>(count);
  const Sent sent = send(rows, std::as_bytes(tops));
  start_top_sums(stream_, sent.rows, static_cast<const int32_t*>(sent.extra),
                 static_cast<int32_t>(tops.size()), out);
  stream_.wait();
  return {out, count};
}

void CudaLane::gene_sums(const Rows& rows, const int32_t* group_of, GeneStatistics statistics,
                         fixed_point::Sums sums) {
  if (rows.slots == 0) return;
  const std::span groups(group_of, group_of == nullptr ? 0 : rows.block.rows);
  const Sent sent = send(rows, std::as_bytes(groups));
  start_gene_sums(stream_, sent.rows, static_cast<const int32_t*>(sent.extra), statistics, sums);
  stream_.wait();
}

std::vector<uint32_t> CudaLane::entry_offsets(const Rows& rows) {
  std::vector<uint32_t> offsets{0};
  offsets.reserve(rows.slots + 1);
  for (const CellSum& sum : cell_sums(rows)) offsets.push_back(offsets.back() + sum.nonzero);
  return offsets;
}

Block CudaLane::narrow(const Rows& rows, Buffer& memory) {
  const std::vector<uint32_t> by_slot = entry_offsets(rows);
  Block block = rows.block;
  block.entries = by_slot.back();
  block = block.placed_at(memory.room_for(block.packed_bytes()));
  auto* by_row = results_.room_for<uint32_t>(block.rows + 1);
  for (uint32_t row = 0, slot = 0; row <= block.rows; ++row) {
    by_row[row] = by_slot[slot];
    if (slot < rows.slots && rows.row_of[slot] == row) ++slot;
  }
  stream_.start_copy(block.offsets, by_row, block.offset_bytes());
  if (block.entries > 0) {
    const Sent sent = send(rows, std::as_bytes(std::span(by_slot)));
    start_compact(stream_, sent.rows,
                  {static_cast<const uint32_t*>(sent.extra), true, block.gene_type,
                   block.value_type, block.genes, block.values});
  }
  stream_.wait();
  return block;
}

Lane::SparseRows CudaLane::export_sparse(const Rows& rows, DType type) {
  const std::vector<uint32_t>& offsets = exported_offsets_ = entry_offsets(rows);
  const size_t entries = offsets.back();
  if (entries == 0) return {{}, {nullptr, 0, type}, offsets};
  const size_t value_bytes = entries * size_of(type);
  const size_t bytes = value_bytes + entries * sizeof(int32_t);
  std::byte* on_device = scratch_.room_for(bytes);
  std::byte* out = results_.room_for(bytes);
  const Sent sent = send(rows, std::as_bytes(std::span(offsets)));
  start_compact(stream_, sent.rows,
                {static_cast<const uint32_t*>(sent.extra), false, DType::i32, type,
                 on_device + value_bytes, on_device});
  copy(out, on_device, bytes);
  return {{reinterpret_cast<const int32_t*>(out + value_bytes), entries},
          {out, entries, type},
          offsets};
}

std::span<const float> CudaLane::export_dense(const Rows& rows) {
  const size_t count = size_t{rows.slots} * rows.columns;
  if (count == 0) return {};
  auto* on_device = scratch_.room_for<float>(count);
  auto* out = results_.room_for<float>(count);
  const Sent sent = send(rows);
  check(cudaMemsetAsync(on_device, 0, count * sizeof(float), stream_), "clear memory");
  start_scatter(stream_, sent.rows, DType::f32, on_device);
  copy(out, on_device, count * sizeof(float));
  return {out, count};
}

void CudaLane::gram(const Rows& rows, fixed_point::Sums sums) {
  if (rows.slots == 0) return;
  const Sent sent = send(rows);
  stream_.wait();
  device_.dense.start_gram(sent.rows, sums, done_);
  done_.wait();
}

void CudaLane::gram_times(const Rows& rows, const double* v, int32_t width,
                          fixed_point::Sums sums) {
  if (rows.slots == 0) return;
  std::vector<uint32_t> lengths;
  for (const CellSum& sum : cell_sums(rows)) lengths.push_back(sum.nonzero);
  const Sent sent = send(rows);
  stream_.wait();

  Device::SparseDesk& desk = device_.sparse.at(device_.next_desk++ % device_.sparse.size());
  const std::lock_guard lock(desk.mutex);
  if (!desk.algebra) desk.algebra = std::make_unique<SparseAlgebra>(desk.stream, &device_.memory);
  for (uint32_t first = 0, last = 0; first < rows.slots; first = last) {
    std::vector<uint32_t> offsets{0};
    while (last < rows.slots && offsets.back() < kSparseTileEntries) {
      offsets.push_back(offsets.back() + lengths[last++]);
    }
    desk.algebra->gram_times(sent.rows.slice(first, last - first), offsets, v, width, sums);
  }
}

std::span<const float> CudaLane::project(const Rows& rows, const double* v, int32_t width,
                                         const double* shift) {
  const size_t count = size_t{rows.slots} * width;
  if (count == 0) return {};
  auto* out = results_.room_for<float>(count);
  start_project(stream_, send(rows).rows, v, width, shift, out);
  stream_.wait();
  return {out, count};
}

template <typename Start>
void CudaLane::run(const Points& points, const Start& start) {
  if (points.count == 0) return;
  use_device();
  start();
  stream_.wait();
}

void CudaLane::approach(const Points& points, Centres centre, bool first) {
  run(points, [&] { start_approach(stream_, points, centre, first); });
}

void CudaLane::draw(const Points& points, uint64_t key, int32_t draws, int64_t* tickets) {
  run(points, [&] { start_draw(stream_, points, key, draws, tickets); });
}

void CudaLane::potentials(const Points& points, Centres candidates, int64_t* sums) {
  run(points, [&] { start_potentials(stream_, points, candidates, sums); });
}

void CudaLane::assign(const Points& points, Centres centres, int64_t* tally) {
  run(points, [&] { start_assign(stream_, points, centres, tally); });
}

}  // namespace scpipe::cuda
