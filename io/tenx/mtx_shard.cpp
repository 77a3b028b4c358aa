#include "io/tenx/mtx_shard.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "io/files/text_stream.hpp"
#include "io/row_sorter.hpp"
#include "io/shard_checks.hpp"
#include "io/shard_parts.hpp"
#include "io/tenx/features.hpp"
#include "io/tenx/mtx_files.hpp"
#include "io/tenx/mtx_lists.hpp"
#include "io/tenx/mtx_parser.hpp"

namespace scpipe::tenx {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeaderPieceBytes = 4096;

template <typename Parse>
void parsing(const fs::path& path, Parse&& parse) {
  try {
    parse();
  } catch (const MtxFault& fault) {
    throw UserError("{}: {}; copy the file again, or write it anew", path.string(), fault.what());
  }
}

MtxHeader read_header(const fs::path& path) {
  TextStream stream(path, kHeaderPieceBytes);
  MtxParser parser;
  std::vector<MtxEntry> entries;
  parsing(path, [&] {
    while (!parser.header()) {
      const std::string_view piece = stream.next();
      piece.empty() ? parser.finish(entries) : parser.feed(piece, entries);
    }
  });
  const MtxHeader header = parser.header().value();
  if (header.lines > stream.most_bytes() / (header.is_array ? 2 : 4)) {
    throw UserError(
        "{} is truncated: it is too small for the {} entries that its header gives; copy or "
        "download it again",
        path.string(), header.lines);
  }
  return header;
}

// One file, and where its rows and columns go.
struct Scan {
  fs::path path;
  MtxHeader header;
  bool cells_are_rows = false;
  ColumnNumbers cell_numbers;  // null where the file has the set's own list
  Range columns;               // those that are read; they wrap round after `genes`
  int64_t genes = 0;
  bool is_layer = false;  // which is copied in the type that the header gives

  void operator()(const ColumnNumbers& gene_numbers, EntrySink& sink) const {
    TextStream stream(path);
    MtxParser parser;
    std::vector<MtxEntry> entries;
    for (bool at_end = false; !at_end; entries.clear()) {
      const std::string_view piece = stream.next();
      at_end = piece.empty();
      parsing(path, [&] { at_end ? parser.finish(entries) : parser.feed(piece, entries); });
      const auto& found = parser.header();
      if (found && (found->rows != header.rows || found->columns != header.columns)) {
        refuse_change(path);
      }
      for (const MtxEntry& entry : entries) {
        if (is_layer && header.values != MtxHeader::Values::real &&
            entry.value != std::floor(entry.value)) {
          throw UserError("{} holds {}, but its first line says integer; change that word to real",
                          path.string(), entry.value);
        }
        int64_t gene = cells_are_rows ? entry.column : entry.row;
        if (gene < columns.begin || gene >= columns.end) continue;
        if (gene >= genes) gene %= genes;
        if (gene_numbers) gene = (*gene_numbers)[gene];
        const int64_t cell = cells_are_rows ? entry.row : entry.column;
        if (gene >= 0) sink.add(cell_numbers ? (*cell_numbers)[cell] : cell, gene, entry.value);
      }
    }
  }
};

// The sum of the files.
ShardParts::Matrix matrix_of(std::string key, std::vector<Scan> scans, int64_t cells,
                             const ReadOptions& options) {
  for (Scan& scan : scans) scan.is_layer = key != "X";
  return {std::move(key), [scans = std::move(scans), cells, options](const ColumnNumbers& numbers) {
            RowSorter::Matrix matrix{.rows = cells,
                                     .columns = count_columns(scans[0].genes, numbers),
                                     .type = DType::i32,
                                     .parts = scans.size(),
                                     .scan = [scans, numbers](size_t part, EntrySink& sink) {
                                       scans[part](numbers, sink);
                                     }};
            for (const Scan& scan : scans) {
              matrix.entries += scan.header.lines;
              if (scan.header.values == MtxHeader::Values::real) matrix.type = DType::f64;
            }
            return std::make_shared<RowSorter>(std::move(matrix), options);
          }};
}

// alevin-fry's USA mode has a block of columns for each of these.
constexpr std::array kBlocks{"spliced", "unspliced", "ambiguous"};

class SetReader {
 public:
  SetReader(MtxFiles files, const ReadOptions& options)
      : files_(std::move(files)), options_(options), features_(files_.features) {
    parts_.files = {files_.matrices[0].path, files_.features};
    for (const MtxFiles::Matrix& matrix : files_.matrices) add(matrix);
    describe_cells();
    describe_genes();
    add_matrices();
  }

  ShardParts take() { return std::move(parts_); }

 private:
  bool may_have_blocks() const { return files_.maker == "alevin"; }

  bool are_cells_rows(const fs::path& path, const MtxHeader& header, const NameList& cells) const {
    const auto fits = [&](int64_t cell_count, int64_t genes, bool exactly) {
      const bool has_blocks = may_have_blocks() && genes == std::ssize(kBlocks) * features_.lines();
      return exactly ? cells.lines() == cell_count && (features_.lines() == genes || has_blocks)
                     : cells.may_have(cell_count) && features_.may_have(genes);
    };
    for (const bool exactly : {true, false}) {
      const bool as_rows = fits(header.rows, header.columns, exactly);
      const bool as_columns = fits(header.columns, header.rows, exactly);
      if (as_rows != as_columns) return as_rows;
      if (!as_rows) continue;
      const Side side = options_.cells != Side::unknown ? options_.cells : files_.cells;
      if (side != Side::unknown) return side == Side::rows;
      throw UserError(
          "{} has as many cells as genes, and either may be its rows; set input.cells to "
          "rows or columns",
          path.string());
    }
    const bool one_too_many =
        features_.lines() == header.rows + 1 || cells.lines() == header.columns + 1;
    throw UserError("{} is {} x {}, but {} has {} lines and {} has {}; {}", path.string(),
                    header.rows, header.columns, files_.features.filename().string(),
                    features_.lines(), cells.path().filename().string(), cells.lines(),
                    one_too_many ? "if a list starts with a header line, remove that"
                                 : "check that the three files are whole and belong together");
  }

  void add(const MtxFiles::Matrix& matrix) {
    Scan& scan = scans_.emplace_back(Scan{matrix.path, read_header(matrix.path)});
    const bool is_shared = !lists_.empty() && lists_[0].path() == matrix.cells;
    NameList& cells = lists_.emplace_back(is_shared ? NameList(lists_[0]) : NameList(matrix.cells));
    scan.cells_are_rows = are_cells_rows(matrix.path, scan.header, cells);
    cells.expect(scan.cells_are_rows ? scan.header.rows : scan.header.columns);
    scan.columns = {0, scan.cells_are_rows ? scan.header.columns : scan.header.rows};
    if (scans_.size() == 1) features_.expect(scan.columns.end);
    if (scan.columns.end != scans_[0].columns.end) {
      throw UserError(
          "{} and {} have different numbers of genes; name one of them, or count them again",
          scans_[0].path.string(), matrix.path.string());
    }
    for (const fs::path& file : {matrix.path, matrix.cells}) {
      if (!contains(parts_.files, file)) parts_.files.push_back(file);
    }
  }

  // Where each matrix has a list of its own, the set has the cells of all.
  void describe_cells() {
    const NameList& first = lists_[0];
    parts_.cells = first.names();
    parts_.cell_names = [first](Range rows) { return first.first_column(rows); };
    parts_.obs = first.further_columns();
    if (first.has_more_columns() && parts_.obs.columns.empty()) {
      parts_.warnings.push_back(
          fmt::format("only the first column of {} is read; annotate_obs joins more",
                      first.path().filename().string()));
    }
    Strings all;
    for (size_t i = 1; i < lists_.size(); ++i) {
      if (lists_[i].path() == first.path()) continue;
      if (all.empty()) all = first.first_column({0, first.names()});
      const Strings own = lists_[i].first_column({0, lists_[i].names()});
      std::vector<int32_t> places = places_of(own, all);
      for (size_t row = 0; row < own.size(); ++row) {
        if (places[row] >= 0) continue;
        places[row] = static_cast<int32_t>(all.size());
        all.push_back(own[row]);
      }
      scans_[i].cell_numbers = std::make_shared<std::vector<int32_t>>(std::move(places));
    }
    if (std::ssize(all) <= parts_.cells) return;
    parts_.cells = std::ssize(all);
    parts_.obs = {};
    parts_.cell_names = [all = std::move(all)](Range rows) { return rows_of(all, rows); };
  }

  void describe_genes() {
    const Table listed = features_.features();
    int64_t genes = std::ssize(listed.index);
    const int64_t third = genes / std::ssize(kBlocks);
    if (may_have_blocks() && third > 0 && genes % third == 0 &&
        listed.index[third] == fmt::format("{}-U", listed.index[0]) &&
        listed.index[2 * third] == fmt::format("{}-A", listed.index[0])) {
      genes = third;
    }
    for (Scan& scan : scans_) scan.genes = genes;
    if (!files_.symbols.empty()) parts_.files.push_back(files_.symbols);
    std::ranges::copy(
        choose_features(listed, std::ssize(listed.index), {}, files_.features).warnings,
        std::back_inserter(parts_.warnings));
    if (const auto types = listed.find("feature_types")) parts_.feature_types = *types;
    parts_.var = [list = features_, symbols = files_.symbols, genes] {
      return read_var(list, symbols, genes);
    };
  }

  static Table read_var(const NameList& list, const fs::path& symbols, int64_t genes) {
    Table table = list.features();
    if (genes < std::ssize(table.index)) return {.index = rows_of(table.index, {0, genes})};
    for (const Table::Entry& entry : list.further_columns().columns) {
      const bool is_known =
          entry.column->text == table.index ||
          (table.find("feature_types") && entry.column->text == table.find("feature_types")->text);
      if (!is_known && !table.find(entry.name)) table.columns.push_back(entry);
    }
    if (symbols.empty()) return table;
    const NameList names(symbols);
    if (names.lines() > genes) {
      throw UserError("{} has {} names for {} genes; remove it, or count them again",
                      symbols.string(), names.lines(), genes);
    }
    // A gene without a symbol has an empty line.
    const Strings stored = names.first_column({0, names.lines()});
    const Strings ids = std::exchange(table.index, {});
    for (size_t gene = 0; gene < ids.size(); ++gene) {
      table.index.push_back(gene < stored.size() && !stored[gene].empty() ? stored[gene]
                                                                          : ids[gene]);
    }
    table.set("gene_ids", Column::of_text(ids));
    return table;
  }

  void add_matrices() {
    const auto add_matrix = [&](const std::string& layer, std::vector<Scan> scans) {
      parts_.matrices.push_back(matrix_of(layer.empty() ? "X" : "layers/" + layer, std::move(scans),
                                          parts_.cells, options_));
    };
    const auto x = std::ranges::find(files_.matrices, "", &MtxFiles::Matrix::layer);
    add_matrix(
        "", x == files_.matrices.end() ? scans_ : std::vector{scans_[x - files_.matrices.begin()]});
    for (size_t i = 0; i < scans_.size(); ++i) {
      if (!files_.matrices[i].layer.empty()) add_matrix(files_.matrices[i].layer, {scans_[i]});
    }
    for (int64_t block = 0; scans_[0].columns.end > scans_[0].genes && block < std::ssize(kBlocks);
         ++block) {
      Scan scan = scans_[0];
      scan.columns = {block * scan.genes, (block + 1) * scan.genes};
      add_matrix(kBlocks.at(block), {scan});
    }
    parts_.format = files_.maker.empty() ? "mtx" : "mtx from " + files_.maker;
    if (scans_[0].cells_are_rows) parts_.format += ", cells as rows";
    if (parts_.matrices.size() > 1 && (x == files_.matrices.end() || scans_.size() == 1)) {
      parts_.format += ", X as the sum of the layers";
    }
  }

  MtxFiles files_;
  const ReadOptions& options_;
  NameList features_;
  std::vector<NameList> lists_;  // of each matrix's cells
  std::vector<Scan> scans_;
  ShardParts parts_;
};

}  // namespace

bool is_mtx(const fs::path& file) {
  TextStream stream(file, kHeaderPieceBytes);
  constexpr size_t kMarkBytes = 20;
  const std::string start = lower_case(stream.next().substr(0, kMarkBytes));
  return start.find("%matrixmarket") != start.npos;
}

std::unique_ptr<Shard> open_mtx(const fs::path& path, const ReadOptions& options) {
  return shard_of(SetReader(find_mtx_files(path, options.genome), options).take(), options);
}

}  // namespace scpipe::tenx
