#include "io/tenx/mtx_shard.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "io/files/text_stream.hpp"
#include "io/row_sorter.hpp"
#include "io/shard_checks.hpp"
#include "io/tenx/features.hpp"
#include "io/tenx/mtx_files.hpp"
#include "io/tenx/mtx_parser.hpp"

namespace scpipe::tenx {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeaderPieceBytes = 4096;

// Removes the first field from `line`, and returns it without the quotes that R puts around it.
std::string_view next_field(std::string_view& line, char separator) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
  const size_t closing = line.starts_with('"') ? line.find('"', 1) : line.npos;
  const size_t end =
      std::min(line.size(), line.find(separator, closing == line.npos ? 0 : closing));
  std::string_view field = line.substr(0, end);
  line.remove_prefix(std::min(line.size(), end + 1));
  field = field.substr(0, field.find_last_not_of(' ') + 1);
  return closing != line.npos && closing + 1 == field.size() ? field.substr(1, closing - 1) : field;
}

// With the columns that scanpy's read_10x_mtx gives: an id, a name and a type on each line.
Table read_features(const fs::path& path) {
  Strings lines;
  bool all_have_spaces = true;
  for_each_line(path, [&](std::string_view line) {
    lines.push_back(line);
    check_gene_count(static_cast<int64_t>(lines.size()), path);
    all_have_spaces = all_have_spaces && line.find(' ') != line.npos;
    return true;
  });
  const bool has_tabs = lines.characters().find('\t') != std::string::npos;
  const char separator = has_tabs || !all_have_spaces ? '\t' : ' ';

  Table table;
  Strings ids;
  Strings types;
  bool has_names = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string_view line = lines[i];
    const std::string_view id = next_field(line, separator);
    const std::string_view name = next_field(line, separator);
    ids.push_back(id);
    table.index.push_back(name.empty() ? id : name);
    types.push_back(next_field(line, '\t'));  // "Gene Expression" has a space of its own
    has_names = has_names || !name.empty();
  }
  check_name_lengths(table.index, "gene", path);
  if (has_names) table.set("gene_ids", Column::of_text(std::move(ids)));
  if (!types.characters().empty()) table.set("feature_types", Column::of_text(std::move(types)));
  return table;
}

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

struct Scan {
  fs::path path;
  MtxHeader header;
  bool cells_are_rows = false;
  ColumnNumbers gene_numbers;

  void operator()(size_t /*part*/, EntrySink& sink) const {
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
        const int64_t feature = cells_are_rows ? entry.column : entry.row;
        const int64_t gene = gene_numbers ? (*gene_numbers)[feature] : feature;
        if (gene >= 0) sink.add(cells_are_rows ? entry.row : entry.column, gene, entry.value);
      }
    }
  }
};

class MtxShard final : public Shard {
 public:
  MtxShard(MtxFiles files, const ReadOptions& options)
      : files_(std::move(files)), options_(options), header_(read_header(files_.matrix)) {
    const Table features = read_features(files_.features);
    features_ = static_cast<int64_t>(features.index.size());
    count_barcodes();
    cells_are_rows_ = header_.rows != features_ || header_.columns != cells_;
    if (cells_are_rows_ && (header_.rows != cells_ || header_.columns != features_))
      refuse_shape(header_);
    warnings_ = choose_features(features, features_, {}, files_.features).warnings;
    if (const auto types = features.find("feature_types")) types_ = *types;
    matrix_ = some_columns("X", nullptr);
  }

  std::optional<Column> feature_types(const std::string& key) override {
    return key == "X" ? std::exchange(types_, std::nullopt) : std::nullopt;
  }

  std::shared_ptr<MatrixSource> some_columns(const std::string& /*key*/,
                                             const ColumnNumbers& numbers) override {
    const bool is_whole = header_.values != MtxHeader::Values::real;
    return std::make_shared<RowSorter>(
        RowSorter::Matrix{.rows = cells_,
                          .columns = features_ - (numbers ? std::ranges::count(*numbers, -1) : 0),
                          .entries = header_.lines,
                          .type = is_whole ? DType::i32 : DType::f64,
                          .scan = Scan{files_.matrix, header_, cells_are_rows_, numbers}},
        options_);
  }

  std::string format() const override { return cells_are_rows_ ? "mtx, cells as rows" : "mtx"; }
  std::vector<fs::path> files() const override {
    return {files_.matrix, files_.features, files_.barcodes};
  }
  int64_t cells() const override { return cells_; }
  std::shared_ptr<MatrixSource> matrix() override { return matrix_; }
  Table obs(Range /*rows*/) override { return {}; }

  Table var() override {
    Table table = read_features(files_.features);
    if (static_cast<int64_t>(table.index.size()) != features_) refuse_change(files_.features);
    return table;
  }

  Strings cell_names(Range rows) override {
    Strings names;
    if (rows.empty()) return names;
    int64_t row = 0;
    for_each_line(files_.barcodes, [&](std::string_view line) {
      if (row >= rows.begin) names.push_back(next_field(line, '\t'));
      return ++row < rows.end;
    });
    if (row < rows.end) refuse_change(files_.barcodes);
    check_name_lengths(names, "cell", files_.barcodes);
    return names;
  }

  std::vector<std::string> warnings() override {
    std::vector<std::string> warnings = warnings_;
    if (barcodes_have_columns_) {
      warnings.push_back(fmt::format("only the first column of {} is read; annotate_obs joins more",
                                     files_.barcodes.filename().string()));
    }
    return warnings;
  }

 private:
  void count_barcodes() {
    for_each_line(files_.barcodes, [&](std::string_view line) {
      if (cells_++ == 0) {
        next_field(line, '\t');
        barcodes_have_columns_ = !line.empty();
      }
      return true;
    });
  }

  [[noreturn]] void refuse_shape(const MtxHeader& header) const {
    const bool one_too_many = features_ == header.rows + 1 || cells_ == header.columns + 1;
    throw UserError("{} is {} x {}, but {} has {} lines and {} has {}; {}", files_.matrix.string(),
                    header.rows, header.columns, files_.features.filename().string(), features_,
                    files_.barcodes.filename().string(), cells_,
                    one_too_many ? "if a list starts with a header line, remove that"
                                 : "check that the three files are whole and belong together");
  }

  MtxFiles files_;
  ReadOptions options_;
  MtxHeader header_;
  int64_t features_ = 0, cells_ = 0;
  bool cells_are_rows_ = false;
  bool barcodes_have_columns_ = false;
  std::vector<std::string> warnings_;
  std::optional<Column> types_;
  std::shared_ptr<MatrixSource> matrix_;
};

}  // namespace

bool is_mtx(const fs::path& file) {
  TextStream stream(file, kHeaderPieceBytes);
  constexpr size_t kMarkBytes = 20;
  const std::string start = lower_case(stream.next().substr(0, kMarkBytes));
  return start.find("%matrixmarket") != start.npos;
}

std::unique_ptr<Shard> open_mtx(const fs::path& path, const ReadOptions& options) {
  return std::make_unique<MtxShard>(find_mtx_files(path, options.genome), options);
}

}  // namespace scpipe::tenx
