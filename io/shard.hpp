#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/block_builder.hpp"
#include "core/element.hpp"
#include "core/range.hpp"

namespace scpipe {

namespace tree {
class Node;
}

// Where a table has its cells.
enum class Side : uint8_t { unknown, rows, columns };
inline constexpr std::array kSideNames{"auto", "rows", "columns"};

inline Side side_named(std::string_view name) {
  return static_cast<Side>(std::ranges::find(kSideNames, name) - kSideNames.begin());
}

// How to read an input, from the config's `input` and `resources`.
struct ReadOptions {
  // Parquet columns, where they aren't recognised. `cells` is for triplets.
  struct Columns {
    std::string names, cells, genes, values;
  };

  std::vector<std::string> matrix{"X"};  // X, raw or layers/NAME: the first that the shard has
  std::string genome, modality;
  Side cells = Side::unknown;
  bool empty_chunks = false;    // whether a zarr store's missing chunks hold zeros
  std::filesystem::path genes;  // the gene table of list and triplet parquet
  Columns columns;
  std::filesystem::path scratch = "/tmp";
  int threads = 1;
  // AnnData that the caller holds, by the names that stand for their paths.
  std::map<std::filesystem::path, std::shared_ptr<const tree::Node>> in_memory;
};

// Consecutive rows that are read together. Blocks are made of whole granules.
struct Granule {
  int64_t rows = 0;
  int64_t entries = 0;  // an estimate, where the file doesn't say
  // Its rows can be reached only by decoding the granule before, as inside a parquet row group.
  bool follows_previous = false;
};

// Reads a matrix's rows on one thread. Its buffers are a few MB, whatever it is asked for.
class RowReader {
 public:
  virtual ~RowReader() = default;
  // Gives `builder` exactly these rows. Any range works; going on from the last call is cheapest.
  virtual void read(Range rows, BlockBuilder& builder) = 0;
};

// A cells-by-genes matrix in a file.
class MatrixSource {
 public:
  virtual ~MatrixSource() = default;

  virtual int64_t columns() const = 0;
  virtual DType stored_type() const = 0;
  // Covers all rows in order, and depends on the file alone. Where the format allows, a granule has
  // at most granule_entries() entries (or one row) and at most kMostGranuleRows rows.
  virtual std::vector<Granule> granules() = 0;
  // Whether decoding costs much more than reading packed blocks back from scratch.
  virtual bool slow_to_decode() const = 0;
  // Whether its readers give every row by add_dense_row().
  virtual bool is_dense() const { return false; }
  // Says, before the first reader, which rows this process will ask for. A format that is not
  // stored by rows sorts just these into scratch, once, when they are first read.
  virtual void expect(Range /*rows*/) {}
  // Thread-safe. Readers work side by side, and must not outlive the source.
  virtual std::unique_ptr<RowReader> reader() = 0;
};

constexpr int64_t kMostGranuleRows = 4096;

// Fine enough to balance a small input, and coarse enough to keep the list of a huge one short.
constexpr int64_t granule_entries(int64_t matrix_entries) {
  constexpr int64_t kLeast = 1 << 13;
  constexpr int64_t kMost = 1 << 18;
  const int64_t share = matrix_entries / 256;
  return share < kLeast ? kLeast : (share > kMost ? kMost : share);
}

// For each column of a matrix its new number, or -1 to leave it out. The order stays.
using ColumnNumbers = std::shared_ptr<const std::vector<int32_t>>;

// One input file or folder. Methods may be called from different threads at once. It holds no file
// open between calls, except through a live RowReader. Every fault in the file is a UserError that
// names it. Names come as stored, repeats included.
class Shard {
 public:
  virtual ~Shard() = default;

  virtual std::string format() const = 0;  // such as "h5ad, CSR, gzip"
  // The files that are read: the shard itself, or the members of a folder.
  virtual std::vector<std::filesystem::path> files() const = 0;
  virtual int64_t cells() const = 0;
  // The genes of matrix(), with their names as the index.
  virtual Table var() = 0;
  // The columns of these rows and the index's name, but no index. The columns' kinds, types and
  // categories don't depend on the rows, so an empty range gives the schema.
  virtual Table obs(Range rows) = 0;
  virtual Strings cell_names(Range rows) = 0;

  // The one that ReadOptions::matrix chose, and its key: "X", "raw" or "layers/NAME". Null and
  // empty if the file has no matrix at all.
  virtual std::shared_ptr<MatrixSource> matrix() = 0;
  virtual std::string matrix_key() const { return "X"; }

  // The rest of an AnnData file, by keys such as "X", "raw", "layers/NAME", "obsp/NAME",
  // "obsm/NAME", "varm/NAME", "varp/NAME", "uns/NAME" and "raw/varm/NAME". matrix_key() is not
  // listed.
  virtual std::vector<std::string> other_keys() { return {}; }
  // For X, raw, layers, obsp, and a matrix in obsm.
  virtual std::shared_ptr<MatrixSource> other_matrix(const std::string& key);
  // These rows of an obsm element.
  virtual Element other_rows(const std::string& key, Range rows);
  // For the other keys, and for "var" and "raw/var". An UnsupportedElement if scpipe can't hold it.
  virtual Element other_element(const std::string& key);

  // For open_shard(), which parts the genes from other features. The feature_types of the matrix
  // `key`, or nothing; and if it has them, some of its columns.
  virtual std::optional<Column> feature_types(const std::string& /*key*/) { return std::nullopt; }
  virtual std::shared_ptr<MatrixSource> some_columns(const std::string& key,
                                                     const ColumnNumbers& numbers);

  // While the result is held, calls needn't each open the file.
  virtual std::shared_ptr<const void> keep_open() { return nullptr; }
  // What the user should hear of, such as features or columns that were left out. Complete once
  // var() and obs() have been called.
  virtual std::vector<std::string> warnings() { return {}; }
};

// A part of a file that is left out with a warning. The message says why.
class UnsupportedElement : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Tells the format by content, and reads little more than the header. Features that are no genes
// come as obsm/KIND, with their table in uns/KIND/var. `open` gets what keep_open() would give,
// without the file being opened a second time.
std::unique_ptr<Shard> open_shard(const std::filesystem::path& path, const ReadOptions& options,
                                  std::shared_ptr<const void>* open = nullptr);

// Whether a shard's key is that of a matrix of cells by genes.
inline bool is_matrix_key(std::string_view key) {
  return key == "X" || key == "raw" || key.starts_with("layers/");
}

}  // namespace scpipe
