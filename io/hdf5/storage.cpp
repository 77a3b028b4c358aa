#include "io/hdf5/storage.hpp"

#include <algorithm>
#include <array>
#include <bit>

#if H5_VERSION_GE(1, 12, 3) || (H5_VERSION_GE(1, 10, 10) && !H5_VERSION_GE(1, 11, 0))
#define SCPIPE_HDF5_LISTS_CHUNKS 1
#endif

namespace scpipe::hdf5 {
namespace {

#ifdef SCPIPE_HDF5_LISTS_CHUNKS

// Calls visit(offset, skipped filters, address, bytes) for each chunk, while that returns true.
template <typename Visit>
bool list_chunks(hid_t dataset, Visit visit) {
  // The types of the arguments differ between versions.
  const auto call = [](const hsize_t* offset, auto skipped, haddr_t address, auto bytes,
                       void* function) -> int {
    return (*static_cast<Visit*>(function))(offset, skipped, address, bytes) ? 0 : -1;
  };
  return H5Dchunk_iter(dataset, H5P_DEFAULT, call, &visit) >= 0;
}

// Versions of H5Dchunk_iter differ in what they report, and distributions patch them, so a small
// file in memory shows what this one does.
struct ListingHabits {
  ListingHabits() {
    constexpr std::string_view kDoing = "try out the listing of chunks";
    constexpr hsize_t kUserBlock = 1 << 16;
    constexpr hsize_t kLength = 4;
    constexpr hsize_t kChunkLength = 2;
    const Handle creation(H5Pcreate(H5P_FILE_CREATE), kDoing);
    const Handle access(H5Pcreate(H5P_FILE_ACCESS), kDoing);
    const Handle layout(H5Pcreate(H5P_DATASET_CREATE), kDoing);
    checked(H5Pset_userblock(creation, kUserBlock), kDoing);
    checked(H5Pset_fapl_core(access, 2 * kUserBlock, false), kDoing);
    checked(H5Pset_chunk(layout, 1, &kChunkLength), kDoing);
    checked(H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY), kDoing);
    // No real file can have this name, and none is made.
    const Handle file(H5Fcreate("/dev/null/chunks", H5F_ACC_TRUNC, creation, access), kDoing);
    const Handle space(H5Screate_simple(1, &kLength, nullptr), kDoing);
    const Handle dataset(
        H5Dcreate2(file, "d", H5T_NATIVE_INT, space, H5P_DEFAULT, layout, H5P_DEFAULT), kDoing);
    const auto note = [&](const hsize_t* offset, unsigned, haddr_t address, hsize_t) {
      counts_chunks |= offset[0] == 1;
      includes_user_block |= address >= kUserBlock;
      return true;
    };
    if (!list_chunks(dataset, note)) fail(kDoing);
  }

  bool counts_chunks = false;  // and not values, in offsets
  bool includes_user_block = false;
};

// Several versions mix up the axes of a dataset that can grow along its second one alone.
bool grows_sideways(const Node& dataset) {
  std::array<hsize_t, H5S_MAX_RANK> most{};
  H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset.id()), "read " + dataset.key()), nullptr,
                            most.data());
  return most[0] != H5S_UNLIMITED && most[1] == H5S_UNLIMITED;
}

Storage::Access find_chunks(const Node& dataset, Storage& storage) {
  static const ListingHabits habits;
  const InputFile& file = dataset.file();
  const int64_t down = divide_up(storage.rows, storage.chunk_rows);
  const int64_t across = storage.chunks_across();
  // With more chunks than the file could index, most were never written.
  if (down * across > file.size / 8 || grows_sideways(dataset)) return Storage::Access::library;

  storage.chunks.resize(down * across);
  const bool has_columns = dataset.shape().size() == 2;
  const auto size = static_cast<hsize_t>(file.size);
  bool outside = false;
  const auto note = [&](const hsize_t* offset, unsigned skipped, haddr_t address, hsize_t bytes) {
    const hsize_t row = offset[0] / (habits.counts_chunks ? 1 : storage.chunk_rows);
    const hsize_t column =
        has_columns ? offset[1] / (habits.counts_chunks ? 1 : storage.chunk_columns) : 0;
    if (row >= static_cast<hsize_t>(down) || column >= static_cast<hsize_t>(across)) return true;
    if (!habits.includes_user_block) address += file.base;
    outside = address > size || bytes > size - address || bytes > UINT32_MAX;
    storage.chunks[row * across + column] = {static_cast<int64_t>(address),
                                             static_cast<uint32_t>(bytes), skipped};
    return !outside;
  };
  if (!list_chunks(dataset.id(), note)) {
    if (outside) dataset.damaged("has a chunk beyond the end of the file");
    fail("list the chunks of " + dataset.key());
  }
  return Storage::Access::addressed;
}

#else

Storage::Access find_chunks(const Node& /*dataset*/, Storage& /*storage*/) {
  return Storage::Access::library;
}

#endif

Storage::Access find_bytes(const Node& dataset, Storage& storage) {
  if (std::endian::native != std::endian::little || !dataset.stored_type().as_stored ||
      dataset.is_field() || dataset.shape().empty() || storage.rows * storage.columns == 0) {
    return Storage::Access::library;
  }
  const auto guard = lock();
  if (dataset.chunk_shape().empty()) {
    const hsize_t bytes = storage.rows * storage.columns * storage.value_bytes;
    const haddr_t address = H5Dget_offset(dataset.id());
    if (address == HADDR_UNDEF || H5Dget_storage_size(dataset.id()) != bytes) {
      return Storage::Access::library;
    }
    const auto size = static_cast<hsize_t>(dataset.file().size);
    if (address > size || bytes > size - address)
      dataset.damaged("ends beyond the end of the file");
    storage.address = static_cast<int64_t>(address);
    return Storage::Access::contiguous;
  }

  const std::vector<int64_t>& chunk = dataset.chunk_shape();
  const std::string doing = "read " + dataset.key();
  unsigned options = 0;  // the only one leaves the chunks at the edges unfiltered
  checked(H5Pget_chunk_opts(Handle(H5Dget_create_plist(dataset.id()), doing), &options), doing);
  const auto is_known = [](const Filter& filter) { return filter.is_known(); };
  if (chunk.size() > 2 || options != 0 || !std::ranges::all_of(storage.filters, is_known)) {
    return Storage::Access::library;
  }
  storage.chunk_rows = chunk[0];
  storage.chunk_columns = chunk.size() == 2 ? chunk[1] : 1;
  const double chunk_bytes = static_cast<double>(storage.chunk_rows) *
                             static_cast<double>(storage.chunk_columns) *
                             static_cast<double>(storage.value_bytes);
  if (chunk_bytes <= 0 || chunk_bytes > UINT32_MAX) return Storage::Access::library;
  return find_chunks(dataset, storage);
}

}  // namespace

Storage::Storage(const Node& dataset)
    : path(dataset.file().path),
      key(dataset.key()),
      type(dataset.type().number),
      value_bytes(dataset.stored_type().size),
      rows(dataset.rows()),
      columns(dataset.row_size()),
      filters(dataset.filters()) {
  access = find_bytes(dataset, *this);
  const auto unwritten = [](const Chunk& chunk) { return chunk.bytes == 0; };
  if (access == Access::library || std::ranges::any_of(chunks, unwritten)) {
    node = std::static_pointer_cast<const Node>(dataset.shared_from_this());
  }
}

bool can_list_chunks() {
#ifdef SCPIPE_HDF5_LISTS_CHUNKS
  return true;
#else
  return false;
#endif
}

}  // namespace scpipe::hdf5
