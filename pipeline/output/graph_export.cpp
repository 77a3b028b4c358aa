#include "pipeline/output/graph_export.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/sparse_columns.hpp"

namespace scpipe {
namespace {

constexpr int64_t kPieceRows = 1 << 14;

// Rows of this rank that go to one file, and that file's cells among all ranks'.
struct Piece {
  Range rows, file_cells;
};

std::vector<Piece> cut_pieces(const std::vector<int64_t>& rows_per_file, Communicator& ranks) {
  std::vector<int64_t> cells_per_file = rows_per_file;
  ranks.all_reduce(cells_per_file, Communicator::Reduction::sum);
  std::vector<Piece> pieces;
  Range mine, all;
  for (size_t file = 0; file < rows_per_file.size(); ++file) {
    mine = {mine.end, mine.end + rows_per_file[file]};
    all = {all.end, all.end + cells_per_file[file]};
    for (int64_t row = mine.begin; row < mine.end; row += kPieceRows) {
      pieces.push_back({{row, std::min(mine.end, row + kPieceRows)}, all});
    }
  }
  return pieces;
}

int64_t keep_within_files(SparseArray& graph, const std::vector<Piece>& pieces) {
  auto piece = pieces.begin();
  return renumber_columns(graph, [&](int64_t row, int64_t column) {
    while (row >= piece->rows.end) ++piece;
    return column < piece->file_cells.end ? column - piece->file_cells.begin : -1;
  });
}

}  // namespace

void export_graphs(Analysis& analysis, const std::vector<int64_t>& rows_per_file,
                   AnnDataWriter& writer) {
  if (analysis.obsp.entries.empty()) return;
  const std::vector<Piece> pieces = cut_pieces(rows_per_file, analysis.ranks);
  for (Mapping::Entry& entry : analysis.obsp.entries) {
    SparseArray graph = std::move(*entry.element.get<SparseArray>());
    const int64_t lost = rows_per_file.size() > 1 ? keep_within_files(graph, pieces) : 0;
    if (const int64_t all_lost = analysis.ranks.sum(lost); all_lost > 0) {
      log::warn(
          "obsp/{}: {} edges join cells of different files, and are left out; write one file to "
          "keep the whole graph",
          entry.name, with_commas(all_lost));
    }
    std::vector<uint32_t> entries(graph.offsets.size() - 1);
    for (size_t row = 0; row < entries.size(); ++row) {
      entries[row] = static_cast<uint32_t>(graph.offsets[row + 1] - graph.offsets[row]);
    }
    const DType type = graph.values.type;
    MatrixSink& sink =
        writer.add_sparse("obsp/" + entry.name, AnnDataWriter::kSquare, type, entries);
    parallel_for(pieces.size(), analysis.threads, [&](size_t index, int) {
      const Range rows = pieces[index].rows;
      const size_t first = graph.offsets[rows.begin];
      const size_t count = graph.offsets[rows.end] - first;
      sink.write(rows, std::span(graph.indices).subspan(first, count),
                 {graph.values.bytes.data() + first * size_of(type), count, type});
    });
  }
  analysis.obsp = {};
}

}  // namespace scpipe
