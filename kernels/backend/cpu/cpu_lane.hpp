#pragma once

#include <vector>

#include "kernels/backend/backend.hpp"
#include "kernels/backend/cpu/gram_tile.hpp"
#include "kernels/backend/cpu/sum_adder.hpp"
#include "kernels/backend/cpu/unpacked_row.hpp"

namespace scpipe {

// Works through a block on the calling thread, so the order of its additions is fixed.
// The kernels are in reductions.cpp, exports.cpp, products.cpp and points.cpp.
class CpuLane final : public Lane {
 public:
  explicit CpuLane(SumAdder& adder) : adder_(adder) {}

  void copy(void* to, const void* from, size_t bytes) override;
  Rows resident(const Rows& rows) override { return rows; }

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
  // Gathers slots from `first` on into offsets_, indices_ (as columns) and doubles_, until they
  // hold `most_entries`. Returns how many it took.
  uint32_t gather(const Rows& rows, uint32_t first, size_t most_entries);

  SumAdder& adder_;
  UnpackedRow row_;
  std::vector<CellSum> cell_sums_;
  std::vector<uint32_t> offsets_;
  std::vector<int32_t> indices_;
  std::vector<double> doubles_;
  std::vector<float> floats_;
  std::vector<uint32_t> places_;
  GramRoom gram_room_;
};

}  // namespace scpipe
