#include "io/shard.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "io/anndata/h5ad_shard.hpp"
#include "io/anndata/h5mu_shard.hpp"
#include "io/feature_kinds.hpp"
#include "io/files/text_stream.hpp"
#include "io/files/unpack.hpp"
#include "io/hdf5/node.hpp"
#include "io/loom/loom_shard.hpp"
#include "io/makers/cell_tables.hpp"
#include "io/matrix_sample.hpp"
#include "io/parquet/parquet_shard.hpp"
#include "io/shard_wrapper.hpp"
#include "io/table/dense_shard.hpp"
#include "io/tenx/h5_shard.hpp"
#include "io/tenx/mtx_shard.hpp"
#include "io/zarr/store.hpp"

namespace scpipe {
namespace {

// The signature is at the start, or after a user block of 512 bytes times a power of two.
bool is_hdf5(const File& file) {
  for (int64_t offset = 0; offset < file.size(); offset = std::max<int64_t>(512, 2 * offset)) {
    if (file.has_at(offset, "\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

// One whose files aren't those that it reads.
class ListedAs final : public ShardWrapper {
 public:
  ListedAs(std::unique_ptr<Shard> shard, std::vector<std::filesystem::path> files)
      : ShardWrapper(std::move(shard)), files_(std::move(files)) {}

  std::vector<std::filesystem::path> files() const override { return files_; }

 private:
  std::vector<std::filesystem::path> files_;
};

[[noreturn]] void refuse_r_object(const std::filesystem::path& path, const char* kind,
                                  const char* reading) {
  throw UserError(
      "{} is {}, which scpipe doesn't read; in R, load it with {} and save it with "
      "anndataR::write_h5ad()",
      path.string(), kind, reading);
}

std::unique_ptr<Shard> open_tree(const tree::Node& root, const ReadOptions& options) {
  if (is_mudata(root)) return open_mudata(root, options);
  if (is_h5ad(root)) return open_h5ad(root, options);
  if (is_loom(root)) return open_loom(root, options);
  if (auto shard = tenx::open_h5(root, options)) return shard;
  if (root.has("assays") && root.has("cell.names"))
    refuse_r_object(root.path(), "an h5Seurat file", "SeuratDisk::LoadH5Seurat()");
  constexpr size_t kMostListed = 8;
  std::vector<std::string> names = root.names();
  names.resize(std::min(names.size(), kMostListed));
  const bool is_store = is_directory(root.path());
  throw UserError(
      "{} is {} with [{}], but with neither the obs and var of h5ad nor a 10x matrix; {}",
      root.path().string(), is_store ? "a zarr store" : "an HDF5 file", fmt::join(names, ", "),
      is_store ? "name the AnnData in it, or save it as h5ad" : "save it as h5ad");
}

void refuse_other_formats(const std::filesystem::path& path) {
  const std::string start(TextStream(path, 64).next());
  const auto starts_with_any = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(marks,
                               [&](std::string_view mark) { return start.starts_with(mark); });
  };
  const std::string name = lower_case(path.filename().native());
  if (starts_with_any({"RDX2\n", "RDX3\n"}) || name.ends_with(".rda") || name.ends_with(".rdata"))
    refuse_r_object(path, "an R workspace", "load()");
  if (starts_with_any({{"X\n\0\0\0", 5}}) || name.ends_with(".rds"))
    refuse_r_object(path, "an .rds file", "readRDS()");
  if (starts_with_any({"BZh9", "\xFD\x37zXZ", "\x28\xB5\x2F\xFD", "7z\xBC\xAF", "Rar!\x1A"})) {
    throw UserError("{} is compressed with neither gzip nor zip; unpack it first", path.string());
  }
  if (starts_with_any({"\xD0\xCF\x11\xE0"}))
    throw UserError("{} is a workbook; save the sheet as CSV", path.string());
}

std::unique_ptr<Shard> open_by_content(const std::filesystem::path& path,
                                       const ReadOptions& options, tree::NodePtr& root) {
  std::error_code error;
  if (is_directory(path, error)) {
    if (exists(path / "xl" / "workbook.xml", error)) {
      throw UserError("{} is a workbook; save the sheet as CSV", path.filename().string());
    }
    if (!zarr::is_node(path)) return tenx::open_mtx(path, options);
    auto shard = tree::needing(
        path, [&] { return open_tree(*zarr::open_store(path, options.empty_chunks), options); });
    return std::make_unique<ListedAs>(std::move(shard), zarr::metadata_files(path));
  }
  if (is_other(path, error)) {
    throw UserError("{} is a pipe or a device; save its content to a file", path.string());
  }
  const File file = File::open_to_read(path);
  if (file.size() == 0) throw UserError("{} is empty; copy or download it again", path.string());
  if (file.has_at(0, "PAR1")) return open_parquet(path, options);
  if (is_hdf5(file)) {
    return tree::needing(path,
                         [&] { return open_tree(*(root = hdf5::Node::open_file(path)), options); });
  }
  if (tenx::is_mtx(path)) return tenx::open_mtx(path, options);
  refuse_other_formats(path);
  if (const std::string start(TextStream(path, 64).next().substr(0, 4));
      start == "\x89HDF" || start == "PAR1") {
    // GEO gzips whatever it is given.
    return std::make_unique<ListedAs>(
        open_by_content(inflated_copy(path, options.scratch), options, root), std::vector{path});
  }
  return dense::open_table(path, options);
}

// A maker's only matrix holds the counts, which an h5ad has in raw or in a layer of such a name.
bool may_mean_x(const std::string& key) {
  return key == "X" || key == kAnyMatrix ||
         std::ranges::any_of(std::array{"raw", "count", "umi"}, [&](const char* word) {
           return lower_case(key).find(word) != std::string::npos;
         });
}

[[noreturn]] void lacks(const std::string& key) {
  throw UnsupportedElement("the file has no " + key);
}

}  // namespace

std::shared_ptr<MatrixSource> Shard::other_matrix(const std::string& key) {
  lacks(key);
}

std::shared_ptr<MatrixSource> Shard::some_columns(const std::string& key,
                                                  const ColumnNumbers& /*numbers*/) {
  lacks(key);
}

Element Shard::other_rows(const std::string& key, Range /*rows*/) {
  lacks(key);
}

Element Shard::other_element(const std::string& key) {
  if (key != "var") lacks(key);
  return {var()};
}

std::unique_ptr<Shard> open_shard(const std::filesystem::path& path, const ReadOptions& options,
                                  std::shared_ptr<const void>* open) {
  if (const auto held = options.in_memory.find(path); held != options.in_memory.end()) {
    return with_features_apart(
        tree::needing(path, [&] { return open_h5ad(*held->second, options); }));
  }
  const std::filesystem::path real = through_archives(path, options.scratch);
  tree::NodePtr root;
  std::unique_ptr<Shard> shard =
      with_cell_table(with_features_apart(open_by_content(real, options, root)), real);
  if (shard->matrix_key() == "X" && std::ranges::none_of(options.matrix, may_mean_x)) {
    throw UserError("{} has one matrix, X, and no {}; add X to input.matrix", path.string(),
                    fmt::join(options.matrix, " or "));
  }
  if (real != path) {
    // The copies' sizes tell the shards of one archive apart.
    std::vector<std::filesystem::path> files = shard->files();
    files.insert(files.begin(), archive_around(path));
    shard = std::make_unique<ListedAs>(std::move(shard), std::move(files));
  }
  if (open != nullptr) *open = shard->keep_open();
  return shard;
}

}  // namespace scpipe
