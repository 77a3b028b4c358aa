#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/backend/backend.hpp"
#include "kernels/backend/cuda/copier.hpp"
#include "kernels/backend/cuda/dense_algebra.hpp"
#include "kernels/backend/cuda/runtime.hpp"
#include "kernels/backend/cuda/sparse_algebra.hpp"

namespace scpipe::cuda {

// What a GPU's lanes share.
struct Device {
  // Each holds a tile and its transpose, so there are only as many as it takes to fill the GPU.
  struct SparseDesk {
    std::mutex mutex;
    Stream stream;
    std::unique_ptr<SparseAlgebra> algebra;
  };

  Device(int index, int threads, bool sums_integers)
      : memory(index), pinned(index), copier(&pinned, threads), dense(&memory, sums_integers) {}

  DeviceMemory memory;
  PinnedMemory pinned;
  Copier copier;
  DenseAlgebra dense;
  std::array<SparseDesk, 4> sparse;
  std::atomic<size_t> next_desk = 0;
};

// A stream with its scratch. What a kernel needs for each cell goes up in one copy before it, and
// its results land directly in pinned memory, so the GPU holds nothing for each cell.
class CudaLane final : public Lane {
 public:
  explicit CudaLane(Device& device);

  const Stream& stream() const { return stream_; }
  Device& device() const { return device_; }

  void copy(void* to, const void* from, size_t bytes) override;
  Rows resident(const Rows& rows) override;

  std::span<const CellSum> cell_sums(const Rows& rows) override;
  std::span<const double> top_sums(const Rows& rows, std::span<const int32_t> tops) override;
  void gene_sums(const Rows& rows, const int32_t* group_of, GeneStatistics statistics,
                 fixed_point::Sums sums) override;

  Block narrow(const Rows& rows, Buffer& memory) override;
  SparseRows export_sparse(const Rows& rows, DType type) override;
  std::span<const float> export_dense(const Rows& rows) override;

  void gram(const Rows& rows, fixed_point::Sums sums) override;
  void gram_times(const Rows& rows, const double* v, int32_t width,
                  fixed_point::Sums sums) override;
  std::span<const float> project(const Rows& rows, const double* v, int32_t width,
                                 const double* shift) override;

  void approach(const Points& points, Centres centre, bool first) override;
  void draw(const Points& points, uint64_t key, int32_t draws, int64_t* tickets) override;
  void potentials(const Points& points, Centres candidates, int64_t* sums) override;
  void assign(const Points& points, Centres centres, int64_t* tally) override;

 private:
  struct Sent {
    Rows rows;
    const void* extra;
  };

  // Starts copying the host's parts of `rows`, and `extra`, and says where the GPU will find them.
  Sent send(const Rows& rows, std::span<const std::byte> extra = {});
  // Where each slot's non-zeros start when they are laid end to end, and where the last one's end.
  std::vector<uint32_t> entry_offsets(const Rows& rows);
  template <typename Start>
  void run(const Points& points, const Start& start);

  Device& device_;
  Stream stream_;
  Event done_;
  Buffer outbox_, inbox_;  // the host's and the GPU's side of send()
  Buffer results_;         // pinned
  Buffer scratch_;
  std::vector<uint32_t> exported_offsets_;
};

}  // namespace scpipe::cuda
