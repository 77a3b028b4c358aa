#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"
#include "io/anndata/writer/anndata_writer.hpp"
#include "io/hdf5/library.hpp"
#include "io/hdf5/writer/file_sink.hpp"
#include "tests/unit/pipeline/text_files.hpp"
#include "tests/unit/thread_ranks.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;
using output::WriteOptions;
using Numbers = std::vector<double>;

constexpr int64_t kGenes = 7;

// Everything about a cell follows from its number. Gene g has the count cell + g, if it is below
// cell % 4.
struct Cells {
  explicit Cells(Range cells) {
    for (int64_t cell = cells.begin; cell < cells.end; ++cell) {
      entries.push_back(cell % 4);
      for (int32_t gene = 0; gene < kGenes; ++gene)
        dense.push_back(static_cast<double>(cell + gene));
      for (int32_t gene = 0; gene < cell % 4; ++gene) {
        genes.push_back(gene);
        counts.push_back(static_cast<double>(cell + gene));
      }
      offsets.push_back(std::ssize(genes));
      codes.push_back(static_cast<int32_t>(cell % 3 - 1));
      missing.push_back(cell % 3 == 0 ? 1 : 0);
      names.push_back("cell" + std::to_string(cell));
      labels.emplace_back(cell % 3 == 1 ? "a" : "b");
    }
  }

  AnnDataWriter::Annotations annotations() const {
    AnnDataWriter::Annotations all;
    all.obs.index_name = "barcode";
    all.obs.set("barcode", Column::of_text(Strings(names)));
    all.obs.set("text", Column::of_text(Strings(labels)));
    all.obs.set("holed", {.kind = Column::Kind::text,
                          .text = Strings(labels),
                          .nullable = true,
                          .missing = missing});
    Array wide = Array::of(dense);
    wide.shape = {std::ssize(names), kGenes};
    all.obsm.set("dense", {std::move(wide)});
    all.obsm.set("sparse", {SparseArray{kGenes, offsets, genes, Array::of(counts)}});
    all.var.index = Strings({"a", "b", "c", "d", "e", "f", "g"});
    return all;
  }

  std::vector<uint32_t> entries;
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> genes, codes;
  Numbers counts, dense;
  Mask missing;
  std::vector<std::string> names, labels;
};

// The files and the ranks each cut the cells at the given bounds.
struct Launch {
  std::vector<int64_t> file_bounds;
  std::vector<int64_t> rank_bounds;
  int64_t most_narrow_entries = INT32_MAX;

  size_t files() const { return file_bounds.size() - 1; }
};

fs::path path_of(const fs::path& folder, size_t file) {
  return folder / (std::to_string(file) + ".h5ad");
}

void write_rank(const fs::path& folder, const Launch& launch, const WriteOptions& options,
                Communicator& ranks) {
  const Range mine{launch.rank_bounds[ranks.rank()], launch.rank_bounds[ranks.rank() + 1]};
  std::vector<fs::path> paths;
  std::vector<int64_t> rows;
  std::vector<Range> blocks;
  for (size_t file = 0; file < launch.files(); ++file) {
    const int64_t begin = std::max(mine.begin, launch.file_bounds[file]);
    const int64_t end = std::min(mine.end, launch.file_bounds[file + 1]);
    paths.push_back(path_of(folder, file));
    rows.push_back(std::max<int64_t>(end - begin, 0));
    for (int64_t last = end; last > begin; last -= 7001) {
      blocks.push_back({std::max(begin, last - 7001), last});
    }
  }
  const Cells cells(mine);
  output::Staging staging(paths, {}, ranks);
  AnnDataWriter writer(hdf5_sink(staging.all_files(), options, ranks), ranks,
                       launch.most_narrow_entries);
  writer.set_rows(rows);
  std::thread names([&] { writer.write_cell_names(Strings(cells.names)); });
  MatrixSink& sparse = writer.add_sparse("X", kGenes, DType::f64, cells.entries);
  MatrixSink& dense = writer.add_dense("layers/a/b", kGenes, DType::f64);
  parallel_for(blocks.size(), 3, [&](size_t index, int /*worker*/) {
    const Cells block(blocks[index]);
    const Range local{blocks[index].begin - mine.begin, blocks[index].end - mine.begin};
    sparse.write(local, block.genes, TypedSpan::of(block.counts.data(), block.counts.size()));
    dense.write(local, {}, TypedSpan::of(block.dense.data(), block.dense.size()));
  });
  names.join();
  writer.finish(cells.annotations());
  staging.commit(2);
}

// Returns rank 0's number of collective calls.
int write_all(const fs::path& folder, const Launch& launch, const WriteOptions& options) {
  int exchanges = 0;
  ThreadRank::run(static_cast<int>(launch.rank_bounds.size()) - 1, [&](Communicator& ranks) {
    write_rank(folder, launch, options, ranks);
    if (ranks.is_root()) exchanges = static_cast<ThreadRank&>(ranks).exchanges();
  });
  return exchanges;
}

// Reads with HDF5's own calls.
class Stored {
 public:
  Stored(const fs::path& file, const std::string& path)
      : file_(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open the file"),
        dataset_(H5Dopen2(file_, path.c_str(), H5P_DEFAULT), "open " + path),
        type_(H5Dget_type(dataset_), "get a type"),
        size_(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset_), "get a shape"))) {}

  template <typename T>
  bool holds(const std::vector<T>& expected) const {
    return read<double>(H5T_NATIVE_DOUBLE) == Numbers(expected.begin(), expected.end());
  }
  bool holds(const std::vector<std::string>& expected) const {
    const std::vector<char*> stored = read<char*>(type_);
    const bool same = std::equal(stored.begin(), stored.end(), expected.begin(), expected.end());
    for (char* text : stored) H5free_memory(text);
    return same;
  }
  size_t element_bytes() const { return H5Tget_size(type_); }
  int filters() const { return H5Pget_nfilters(Handle(H5Dget_create_plist(dataset_), "look")); }

 private:
  template <typename T>
  std::vector<T> read(hid_t type) const {
    std::vector<T> values(size_);
    auto* into = static_cast<void*>(values.data());
    if (size_ > 0) REQUIRE(H5Dread(dataset_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, into) >= 0);
    return values;
  }

  Handle file_, dataset_, type_;
  size_t size_;
};

void check_files(const fs::path& folder, const Launch& launch) {
  for (size_t file = 0; file < launch.files(); ++file) {
    CAPTURE(file);
    const Cells cells({launch.file_bounds[file], launch.file_bounds[file + 1]});
    const fs::path path = path_of(folder, file);
    for (const std::string matrix : {"X", "obsm/sparse"}) {
      CHECK(Stored(path, matrix + "/data").holds(cells.counts));
      CHECK(Stored(path, matrix + "/indices").holds(cells.genes));
      CHECK(Stored(path, matrix + "/indptr").holds(cells.offsets));
    }
    CHECK(Stored(path, "layers/a_b").holds(cells.dense));
    CHECK(Stored(path, "obsm/dense").holds(cells.dense));
    CHECK(Stored(path, "obs/barcode").holds(cells.names));
    CHECK(Stored(path, "obs/text").holds(cells.labels));
    // A file without the first category may leave it out.
    std::vector<int32_t> codes = cells.codes;
    if (Stored(path, "obs/holed/categories").holds(std::vector<std::string>{"b"}))
      std::ranges::replace(codes, 1, 0);
    CHECK(Stored(path, "obs/holed/codes").holds(codes));
    CHECK(Stored(path, "var/_index").holds(cells.annotations().var.index.to_vector()));
  }
  CHECK(std::distance(fs::directory_iterator(folder), {}) == launch.files());
}

TEST_CASE("files hold the same values by every route") {
  const std::vector<Launch> launches{
      {{0, 50'000}, {0, 50'000}},
      {{0, 50'000}, {0, 0, 3, 45'000, 45'000, 45'010, 50'000}},
      {{0, 0, 30'000, 30'000, 30'001, 36'000, 36'000}, {0, 10'000, 33'000, 36'000}},
      {{0, 10, 20, 30}, {0, 5, 15, 25, 30}}};
  for (size_t launch = 0; launch < launches.size(); ++launch) {
    for (const std::string route : {"shared", "streamed", "gzip"}) {
      CAPTURE(launch);
      CAPTURE(route);
      const TextFiles folder;
      write_all(folder.root(), launches[launch],
                {.gzip = route == "gzip", .threads = 2, .shared_writes = route != "streamed"});
      check_files(folder.root(), launches[launch]);
      if (launch > 1) continue;
      for (const char* large : {"X/data", "X/indptr", "obsm/dense", "obs/holed/codes"}) {
        CHECK(Stored(path_of(folder.root(), 0), large).filters() == (route == "gzip" ? 1 : 0));
      }
    }
  }
}

TEST_CASE("index arrays widen together, in the files that have too many entries") {
  const TextFiles folder;
  const Launch launch{{0, 8, 18}, {0, 12, 18}};
  write_all(folder.root(), {launch.file_bounds, launch.rank_bounds, 12}, {});
  check_files(folder.root(), launch);
  for (const char* array : {"X/indices", "X/indptr"}) {
    CHECK(Stored(path_of(folder.root(), 0), array).element_bytes() == 4);  // 12 entries
    CHECK(Stored(path_of(folder.root(), 1), array).element_bytes() == 8);  // 13
  }
}

TEST_CASE("many files take no more collective calls than two") {
  Launch many{std::vector<int64_t>(61), {0, 25, 60}};
  std::iota(many.file_bounds.begin(), many.file_bounds.end(), 0);
  const TextFiles first;
  const TextFiles second;
  CHECK(write_all(first.root(), many, {}) ==
        write_all(second.root(), {{0, 30, 60}, {0, 25, 60}}, {}));
  check_files(first.root(), many);
}

TEST_CASE("a file has no timestamps") {
  const TextFiles folder;
  write_all(folder.root(), {{0, 9}, {0, 9}}, {});
  const Handle file(H5Fopen(path_of(folder.root(), 0).c_str(), H5F_ACC_RDONLY, H5P_DEFAULT),
                    "open");
  for (const char* path : {"/", "X", "X/data", "obs/barcode", "var/_index"}) {
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info{};
    REQUIRE(H5Oget_info_by_name3(file, path, &info, H5O_INFO_TIME, H5P_DEFAULT) >= 0);
#else
    H5O_info_t info{};
    REQUIRE(H5Oget_info_by_name2(file, path, &info, H5O_INFO_TIME, H5P_DEFAULT) >= 0);
#endif
    CHECK(info.ctime + info.mtime == 0);
  }
}

TEST_CASE("a matrix with unwritten rows never becomes a file") {
  const TextFiles folder;
  Communicator alone;
  {
    output::Staging staging({path_of(folder.root(), 0)}, {}, alone);
    AnnDataWriter writer(hdf5_sink(staging.all_files(), {}, alone), alone);
    writer.set_rows({2});
    writer.write_cell_names(Strings(Cells({0, 2}).names));
    const float value = 1;
    writer.add_dense("X", 1, DType::f32).write({0, 1}, {}, TypedSpan::of(&value, 1));
    CHECK_THROWS_WITH(writer.finish({}), "not every row of X was written once");
  }
  CHECK(fs::is_empty(folder.root()));
}

}  // namespace
}  // namespace scpipe
