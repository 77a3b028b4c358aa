#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "core/file.hpp"
#include "io/tree/row_layout.hpp"

namespace scpipe::output {

// A few MB at most of one dataset, from a guest for the file's owner.
struct PendingWrite {
  enum class Kind : uint64_t { bytes, chunk, text };

  Kind kind;
  size_t dataset;
  int64_t position;  // a byte, a chunk or a row
};

// Keeps what guests can't write themselves in scratch, and takes it to the owners at the end.
class PendingWrites {
 public:
  using Receive = std::function<void(size_t file, const PendingWrite&, std::span<const std::byte>)>;

  explicit PendingWrites(std::filesystem::path scratch) : scratch_(std::move(scratch)) {}

  // From any thread.
  void hold(size_t file, const PendingWrite& piece, std::span<const std::byte> content);
  // Collective. Owners get their guests' pending writes, one at a time.
  void deliver(const RowLayout& layout, Communicator& ranks, const Receive& receive);

 private:
  struct Held {
    PendingWrite piece;
    int64_t offset;
    size_t bytes;
  };

  void send(size_t file, int owner, Communicator& ranks);

  std::filesystem::path scratch_;
  std::mutex mutex_;
  std::optional<Spool> spool_;
  std::map<size_t, std::vector<Held>> held_;
};

}  // namespace scpipe::output
