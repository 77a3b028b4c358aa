#pragma once

#include <memory>
#include <vector>

#include "io/parquet/gene_table.hpp"
#include "io/parquet/source_file.hpp"
#include "io/shard.hpp"

// The three ways in which a parquet file holds a matrix.
namespace scpipe::pq {

// A row group with more entries than this is indexed, so that threads and ranks can share it.
constexpr int64_t kMostEntriesInOneChain = 1 << 24;

// A row for each cell, with a list of gene tokens and a list of values.
std::shared_ptr<MatrixSource> open_lists(std::shared_ptr<const SourceFile> source,
                                         const Field& tokens, const Field& values,
                                         std::shared_ptr<const GeneTable> genes, int threads);

// A row for each cell and each of `columns` a gene, or the other way round.
std::shared_ptr<MatrixSource> open_wide(const std::shared_ptr<const SourceFile>& source,
                                        const std::vector<int>& columns, Side cells,
                                        const ColumnNumbers& genes, const ReadOptions& options);

struct Triplets {
  std::shared_ptr<MatrixSource> matrix;
  Strings cell_names;
  std::shared_ptr<const GeneTable> genes;
};

// A row for each entry. The cells are the ids that occur, sorted; without a table, so are the
// genes.
Triplets open_triplets(const std::shared_ptr<const SourceFile>& source, const Field& cells,
                       const Field& genes, const Field& values,
                       std::shared_ptr<const GeneTable> table, const ReadOptions& options);

}  // namespace scpipe::pq
