#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/buffer.hpp"
#include "core/communicator.hpp"
#include "kernels/math/fixed_point.hpp"
#include "kernels/math/linear_algebra.hpp"
#include "kernels/math/point_maths.hpp"
#include "kernels/matrix/rows.hpp"

namespace scpipe {

// Runs kernels for one thread; lanes work side by side. When a call returns, its work is done, and
// what it returned is on the host and lasts until the next call.
//
// A result depends only on the values that the view shows: not on the lane, nor on what else the
// block holds. Sums and tallies are in the back end's memory, and many lanes may add to them at
// once.
class Lane {
 public:
  struct SparseRows {
    std::span<const int32_t> columns;
    TypedSpan values;
    std::span<const uint32_t> offsets;  // where each slot's entries start, and the last one's end
  };

  virtual ~Lane() = default;

  // Between any two of host and back-end memory.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;

  // The same rows with their host parts in the back end's memory too, for kernels that a Grid on
  // this lane runs. They last until the lane is next given rows.
  virtual Rows resident(const Rows& rows) = 0;

  // One for each slot.
  virtual std::span<const CellSum> cell_sums(const Rows& rows) = 0;
  // For each slot, the sum of its `tops[i]` largest entries, or of all if it has fewer.
  virtual std::span<const double> top_sums(const Rows& rows, std::span<const int32_t> tops) = 0;
  // `group_of` has each row's group, on the host; null puts all in group 0.
  virtual void gene_sums(const Rows& rows, const int32_t* group_of, GeneStatistics statistics,
                         fixed_point::Sums sums) = 0;

  // A block in `memory` with only the counts that `rows`, which has no operations, shows.
  virtual Block narrow(const Rows& rows, Buffer& memory) = 0;
  // The non-zero values, slot after slot, as f32 or f64.
  virtual SparseRows export_sparse(const Rows& rows, DType type) = 0;
  // slots x columns.
  virtual std::span<const float> export_dense(const Rows& rows) = 0;

  // With A the slots x columns matrix, and row-major operands in the back end's memory:
  // adds the upper triangle of A'A, packed by rows.
  virtual void gram(const Rows& rows, fixed_point::Sums sums) = 0;
  // Adds A'(A V), for V of columns x width.
  virtual void gram_times(const Rows& rows, const double* v, int32_t width,
                          fixed_point::Sums sums) = 0;
  // A V plus `shift` in every row.
  virtual std::span<const float> project(const Rows& rows, const double* v, int32_t width,
                                         const double* shift) = 0;

  // Sets `nearest` to the distance to this one centre where that is less, or always if `first`.
  virtual void approach(const Points& points, Centres centre, bool first) = 0;
  // Lowers each of `draws` tickets to the points' lowest, with `nearest` as their weights.
  virtual void draw(const Points& points, uint64_t key, int32_t draws, int64_t* tickets) = 0;
  // Adds, for each candidate, the scaled sum that `nearest` would have after approaching it.
  virtual void potentials(const Points& points, Centres candidates, int64_t* sums) = 0;
  // Gives each point the first of its nearest centres, and adds the changes to a Tally.
  virtual void assign(const Points& points, Centres centres, int64_t* tally) = 0;
};

// As the keys of `resources` say them.
struct GpuMethods {
  std::string reductions = "auto";  // or nccl, or mpi
  std::string covariance = "auto";  // or float64, or integers
};

// Where the kernels run. Reductions are collective, and come from the main thread.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  // For the log: the device, and how ranks reduce.
  virtual std::string description() const = 0;
  // Whether memory() is a GPU's.
  virtual bool has_device() const = 0;
  // What this rank may allocate there, given a limit in bytes (if positive) or else a share of what
  // is free. The driver's and the libraries' own needs are taken off, so it may be negative.
  virtual int64_t device_budget(int64_t bytes, double share) const = 0;
  // What memory() holds of the GPU, with the gaps between allocations. If that is more than
  // `wanted`, it first gives back what it can.
  virtual int64_t device_footprint(int64_t /*wanted*/) { return 0; }
  // The same without the gaps.
  virtual int64_t device_bytes() const { return 0; }
  virtual std::pmr::memory_resource* memory() = 0;
  // Host memory that copies to and from memory() at full speed.
  virtual std::pmr::memory_resource* transfer_memory() = 0;

  // Thread-safe.
  virtual std::unique_ptr<Lane> make_lane() = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void fill(void* to, uint8_t byte, size_t bytes) = 0;

  // Reduces over all ranks in place.
  virtual void all_reduce(int64_t* words, size_t count, Communicator::Reduction how) = 0;
  // The sums as doubles on the host.
  virtual std::vector<double> values(fixed_point::Sums sums) = 0;

  // Waits for what it started in the background, which other ranks may depend on.
  virtual void finish() = 0;
  // Starts loading what gram() and top_eigenpairs() need, in the background.
  virtual void prepare_for_pca() = 0;
  // On this rank alone. As the function of that name in kernels/math/linear_algebra.hpp.
  virtual Eigenpairs top_eigenpairs(Matrix symmetric, int64_t count) = 0;

  template <typename T>
  Buffer upload(const std::vector<T>& values) {
    Buffer buffer(memory(), values.size() * sizeof(T));
    copy(buffer.data(), values.data(), buffer.size());
    return buffer;
  }
  template <typename T>
  std::vector<T> download(const T* values, size_t count) {
    std::vector<T> on_host(count);
    copy(on_host.data(), values, count * sizeof(T));
    return on_host;
  }
};

}  // namespace scpipe
