#include "io/hdf5/writer/pending_writes.hpp"

namespace scpipe::output {
namespace {

// An empty message ends a guest's pending writes.
void receive_all(size_t file, int guest, Communicator& ranks,
                 const PendingWrites::Receive& receive) {
  for (Bytes message = ranks.receive(guest); !message.empty(); message = ranks.receive(guest)) {
    PendingWrite piece{};
    std::memcpy(&piece, message.data(), sizeof(piece));
    receive(file, piece, std::span(message).subspan(sizeof(piece)));
  }
}

}  // namespace

void PendingWrites::hold(size_t file, const PendingWrite& piece,
                         std::span<const std::byte> content) {
  std::unique_lock lock(mutex_);
  Spool& spool = spool_ ? *spool_ : spool_.emplace(scratch_);
  const int64_t offset = spool.reserve(content.size());
  held_[file].push_back({piece, offset, content.size()});
  lock.unlock();
  spool.file().write(offset, content);
}

void PendingWrites::deliver(const RowLayout& layout, Communicator& ranks, const Receive& receive) {
  std::vector<size_t> shared;
  for (size_t file = 0; file < layout.files(); ++file) {
    if (!layout.guests(file).empty()) shared.push_back(file);
  }
  // A rank is often one file's guest and the next one's owner. In file order the ranks would wait
  // for each other in a chain; taking every other file first lets them all work at once.
  for (const size_t round : {0, 1}) {
    for (size_t i = round; i < shared.size(); i += 2) {
      const size_t file = shared[i];
      if (layout.is_guest(file)) send(file, layout.owner(file), ranks);
      if (!layout.owns(file)) continue;
      for (const int guest : layout.guests(file)) receive_all(file, guest, ranks, receive);
    }
  }
  spool_.reset();
}

void PendingWrites::send(size_t file, int owner, Communicator& ranks) {
  Bytes message;
  for (const Held& held : held_[file]) {
    message.resize(sizeof(PendingWrite) + held.bytes);
    std::memcpy(message.data(), &held.piece, sizeof(PendingWrite));
    spool_->file().read(held.offset, std::span(message).subspan(sizeof(PendingWrite)));
    ranks.send(owner, message);
  }
  ranks.send(owner, {});
}

}  // namespace scpipe::output
