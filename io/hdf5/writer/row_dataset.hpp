#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "io/hdf5/writer/chunk_packer.hpp"
#include "io/hdf5/writer/owned_files.hpp"
#include "io/hdf5/writer/pending_writes.hpp"
#include "io/tree/row_layout.hpp"
#include "io/tree/sink.hpp"

namespace scpipe::output {

// The ways into the files that all datasets share.
struct Routes {
  const StagedFiles& staging;
  const RowLayout& layout;
  OwnedFiles& owned;
  PendingWrites& pending;
  bool gzip;
  bool shared_writes;  // guests write plain numbers themselves
};

// A dataset that every file has, and whose first axis is spread over the ranks. Its content comes
// from any threads, and takes the shortest way that is open to this rank.
class RowDataset {
 public:
  // `id` is the same on every rank. Of `node`, only the path and attributes count.
  RowDataset(const Routes& routes, size_t id, const NewNode& node, std::vector<int64_t> shape,
             Spread rows);
  virtual ~RowDataset() = default;

  // On the owner: creates it, and returns what guests must know.
  virtual int64_t lay_out(hid_t handle, size_t file) = 0;
  // On every rank, with what lay_out() returned.
  virtual void locate(size_t /*file*/, int64_t /*address*/) {}
  // On the owner.
  virtual void receive(size_t file, const PendingWrite& piece,
                       std::span<const std::byte> content) = 0;
  // Unwritten rows would silently read as zeros.
  void check_complete() const;

 protected:
  std::vector<int64_t> shape_in(size_t file) const;

  const Routes& routes_;
  size_t id_;
  NewNode node_;
  std::vector<int64_t> shape_;
  int64_t row_size_;
  Spread rows_;
  std::atomic<int64_t> elements_written_ = 0;
};

class NumberDataset final : public RowDataset, public NumberRows {
 public:
  // `types` has one for each file.
  NumberDataset(const Routes& routes, size_t id, const NewNode& node, std::vector<int64_t> shape,
                Spread rows, std::vector<DType> types);

  void write(size_t file, int64_t first_row, TypedSpan values) override;

  int64_t lay_out(hid_t handle, size_t file) override;
  void locate(size_t file, int64_t address) override;
  void receive(size_t file, const PendingWrite& piece, std::span<const std::byte> content) override;

 private:
  bool is_deflated(size_t file) const;
  int64_t row_bytes(size_t file) const;
  void route(size_t file, int64_t offset, std::span<const std::byte> bytes);
  void route_chunk(size_t file, int64_t chunk, std::span<const std::byte> deflated);
  void hold(size_t file, int64_t offset, std::span<const std::byte> bytes);

  std::vector<DType> types_;
  std::vector<int64_t> addresses_;
  std::vector<std::unique_ptr<ChunkPacker>> packers_;  // null where it is contiguous
};

class TextDataset final : public RowDataset, public TextRows {
 public:
  using RowDataset::RowDataset;

  void write(size_t file, const Strings& strings) override;
  int64_t lay_out(hid_t handle, size_t file) override;
  void receive(size_t file, const PendingWrite& piece, std::span<const std::byte> content) override;

 private:
  void store(size_t file, int64_t first_row, std::string_view terminated);

  std::map<size_t, int64_t> addresses_;  // in the files that this rank owns
};

}  // namespace scpipe::output
