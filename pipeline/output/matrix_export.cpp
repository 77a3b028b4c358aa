#include "pipeline/output/matrix_export.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/sparse_columns.hpp"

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

void MatrixExport::lay_out(AnnDataWriter& writer, Analysis& analysis, const MatrixExport* x) {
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
  // X's entries are among the stored ones, so as many in each row are the same ones.
  const bool is_like_x =
      x != nullptr && !x->dense_ && view().ops().empty() && x->view().source() == view().source() &&
      x->view().genes()->gene_of == view().genes()->gene_of && x->entries_ == entries_;
  sink_ = &writer.add_sparse(key_, view().columns(), type_, of_kept,
                             analysis.ranks.min(is_like_x ? 1 : 0) != 0);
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

bool lacks_named_genes(const Analysis& analysis) {
  for (size_t gene = 0; gene < analysis.named_genes.size(); ++gene) {
    if (analysis.named_genes[gene] != 0 && analysis.view.genes()->column_of[gene] < 0) return true;
  }
  return false;
}

std::optional<View> raw_for_named_genes(const Analysis& analysis, const Reading& unscaled) {
  if (analysis.named_genes.empty()) return std::nullopt;
  Mask wanted = analysis.named_genes;
  for (const int32_t gene : analysis.view.genes()->gene_of) wanted[gene] = 1;
  const View view = analysis.view_of(unscaled).where_gene(wanted);
  return view.columns() > analysis.view.columns() ? std::optional(view) : std::nullopt;
}

Writing lay_out_raw(const View& view, Analysis& analysis, AnnDataWriter& writer, int threads) {
  BlockStore& store = analysis.store;
  const auto matrix = std::make_shared<MatrixExport>("raw/X", view, analysis);
  Pass pass = Pass::of(view);
  store.for_each_block(pass, [&](Visit& visit) { matrix->count(visit); });
  matrix->lay_out(writer, analysis);
  pass.keep_blocks = false;
  pass.most_threads = threads;
  return [&store, matrix, pass] {
    const std::vector<int64_t> before = kept_before_blocks(store.blocks(), *pass.cells);
    store.for_each_block(pass, [&](Visit& visit) { matrix->write(visit, before[visit.index()]); });
  };
}

Table var_of_raw(const View& view, const Analysis& analysis) {
  Table var = analysis.var;
  // These describe the scaling of X, and say nothing of the other genes.
  for (const char* name : {"mean", "std"}) {
    if (analysis.unscaled || view.source() != analysis.view.source()) var.erase(name);
  }
  var.keep_rows(view.genes()->mask());
  return var;
}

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

Writing lay_out_embedding(const std::string& name, Analysis& analysis,
                          const std::vector<int64_t>& rows_per_file, AnnDataWriter& writer,
                          int threads) {
  const Array& array = *analysis.obsm.find(name)->get<Array>();
  const int64_t width = array.shape.at(1);
  MatrixSink& sink = writer.add_dense("obsm/" + name, width, array.type);
  return [&sink, threads, width, values = array.span(),
          pieces = cut_pieces(rows_per_file, analysis.ranks)] {
    parallel_for(pieces.size(), threads, [&](size_t index, int) {
      const Range rows = pieces[index].rows;
      sink.write(rows, {}, values.slice(rows.begin * width, rows.size() * width));
    });
  };
}

Writing lay_out_graph(const std::string& name, Analysis& analysis,
                      const std::vector<int64_t>& rows_per_file, AnnDataWriter& writer,
                      int threads) {
  const std::vector<Piece> pieces = cut_pieces(rows_per_file, analysis.ranks);
  SparseArray& graph = *analysis.obsp.find(name)->get<SparseArray>();
  const int64_t lost = rows_per_file.size() > 1 ? keep_within_files(graph, pieces) : 0;
  if (const int64_t all_lost = analysis.ranks.sum(lost); all_lost > 0) {
    log::warn(
        "obsp/{}: {} edges join cells of different files, and are left out; write one file to "
        "keep the whole graph",
        name, with_commas(all_lost));
  }
  std::vector<uint32_t> entries(graph.offsets.size() - 1);
  for (size_t row = 0; row < entries.size(); ++row) {
    entries[row] = static_cast<uint32_t>(graph.offsets[row + 1] - graph.offsets[row]);
  }
  MatrixSink& sink =
      writer.add_sparse("obsp/" + name, AnnDataWriter::kSquare, graph.values.type, entries);
  return [&sink, threads, pieces, offsets = std::span(graph.offsets),
          indices = std::span(graph.indices), values = graph.values.span()] {
    parallel_for(pieces.size(), threads, [&](size_t index, int) {
      const Range rows = pieces[index].rows;
      const size_t first = offsets[rows.begin];
      const size_t count = offsets[rows.end] - first;
      sink.write(rows, indices.subspan(first, count), values.slice(first, count));
    });
  };
}

}  // namespace scpipe
