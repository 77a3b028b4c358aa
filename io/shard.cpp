#include "io/shard.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/file.hpp"
#include "io/anndata/h5ad_shard.hpp"
#include "io/feature_kinds.hpp"
#include "io/hdf5/node.hpp"
#include "io/parquet/parquet_shard.hpp"
#include "io/tenx/h5_shard.hpp"
#include "io/tenx/mtx_shard.hpp"

namespace scpipe {
namespace {

// The signature is at the start, or after a user block of 512 bytes times a power of two.
bool is_hdf5(const File& file) {
  for (int64_t offset = 0; offset < file.size(); offset = std::max<int64_t>(512, 2 * offset)) {
    if (file.has_at(offset, "\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

std::unique_ptr<Shard> open_hdf5(const std::filesystem::path& path, const ReadOptions& options,
                                 tree::NodePtr& root) {
  root = hdf5::Node::open_file(path);
  if (is_h5ad(*root)) return open_h5ad(*root, options);
  if (auto shard = tenx::open_h5(*root, options)) return shard;
  constexpr size_t kMostListed = 8;
  std::vector<std::string> names = root->names();
  names.resize(std::min(names.size(), kMostListed));
  throw UserError(
      "{} is an HDF5 file with [{}], but with neither the obs and var of h5ad nor a 10x matrix; "
      "save it as h5ad",
      path.string(), fmt::join(names, ", "));
}

std::unique_ptr<Shard> open_folder(const std::filesystem::path& path, const ReadOptions& options) {
  std::error_code error;
  if (exists(path / ".zgroup", error) || exists(path / "zarr.json", error)) {
    throw UserError("{} is a Zarr store, which scpipe doesn't read; save it as h5ad",
                    path.string());
  }
  return tenx::open_mtx(path, options);
}

std::unique_ptr<Shard> open_by_content(const std::filesystem::path& path,
                                       const ReadOptions& options, tree::NodePtr& root) {
  if (const auto held = options.in_memory.find(path); held != options.in_memory.end()) {
    return tree::needing(path, [&] { return open_h5ad(*held->second, options); });
  }
  std::error_code error;
  if (is_directory(path, error)) return open_folder(path, options);
  if (is_other(path, error)) {
    throw UserError("{} is a pipe or a device; save its content to a file", path.string());
  }
  const File file = File::open_to_read(path);
  if (file.size() == 0) throw UserError("{} is empty; copy or download it again", path.string());
  if (file.has_at(0, "PAR1")) return open_parquet(path, options);
  if (is_hdf5(file)) return tree::needing(path, [&] { return open_hdf5(path, options, root); });
  if (tenx::is_mtx(path)) return tenx::open_mtx(path, options);
  if (file.has_at(0, "\x1f\x8b")) {
    throw UserError("{} is gzipped, and is no mtx file; unpack it first", path.string());
  }
  throw UserError("{} is not an h5ad, 10x .h5, mtx or parquet file; convert it to one of these",
                  path.string());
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
  tree::NodePtr root;
  std::unique_ptr<Shard> shard = with_features_apart(open_by_content(path, options, root));
  if (open != nullptr) *open = shard->keep_open();
  return shard;
}

}  // namespace scpipe
