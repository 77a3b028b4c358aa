#pragma once

#include <cuda_runtime_api.h>

#include "kernels/math/fixed_point.hpp"
#include "kernels/math/point_maths.hpp"
#include "kernels/matrix/rows.hpp"

// Each function starts one kernel and returns. Every pointer, those in Rows too, is one that the
// GPU can reach, and there is at least one slot or point. kernels/backend/backend.hpp says what
// they compute.
namespace scpipe::cuda {

// Where compacted entries go, and as what.
struct EntryTarget {
  const uint32_t* offsets = nullptr;  // for each slot
  bool as_genes = false;              // else as columns
  DType index_type = DType::i32;
  DType value_type = DType::f64;
  void* indices = nullptr;
  void* values = nullptr;
};

// Fails if the program holds no code for this GPU.
cudaError_t probe_kernels();

void start_cell_sums(cudaStream_t stream, const Rows& rows, CellSum* out);
void start_top_sums(cudaStream_t stream, const Rows& rows, const int32_t* tops, int32_t top_count,
                    double* out);
void start_gene_sums(cudaStream_t stream, const Rows& rows, const int32_t* group_of,
                     GeneStatistics statistics, fixed_point::Sums sums);
void start_compact(cudaStream_t stream, const Rows& rows, EntryTarget target);
// Writes the entries into a slots x columns matrix of f32 or f64, and leaves the rest as it is.
void start_scatter(cudaStream_t stream, const Rows& rows, DType type, void* out);
void start_project(cudaStream_t stream, const Rows& rows, const double* v, int32_t width,
                   const double* shift, float* out);

// A CSR matrix times a row-major one.
void start_csr_times(cudaStream_t stream, int32_t rows, const int32_t* offsets,
                     const int32_t* columns, const double* values, const double* right,
                     int32_t width, double* out);

void start_add_terms(cudaStream_t stream, const double* terms, fixed_point::Sums sums);
// Adds the upper triangle of a row-major n x n matrix.
void start_add_triangle(cudaStream_t stream, const double* matrix, int32_t n,
                        fixed_point::Sums sums);
void start_join(cudaStream_t stream, fixed_point::Sums sums, double* out);

void start_approach(cudaStream_t stream, const Points& points, Centres centre, bool first);
void start_draw(cudaStream_t stream, const Points& points, uint64_t key, int32_t draws,
                int64_t* tickets);
void start_potentials(cudaStream_t stream, const Points& points, Centres candidates, int64_t* sums);
void start_assign(cudaStream_t stream, const Points& points, Centres centres, int64_t* tally);

}  // namespace scpipe::cuda
