#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

namespace scpipe {

using Bytes = std::vector<std::byte>;

// The ranks of a run. Collective calls come from one thread, in the same order on every rank.
// Messages may have any size. There is no floating-point sum, since it would depend on the ranks.
// This base class is a run of one rank; MpiCommunicator spans a launch.
class Communicator {
 public:
  enum class Reduction { sum, min, max };

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  // Among the ranks on this host.
  virtual int node_rank() const { return 0; }
  virtual int node_size() const { return 1; }

  virtual void all_reduce(std::span<int64_t> /*values*/, Reduction /*how*/) {}
  // Every rank passes the same number of bytes.
  virtual void broadcast_bytes(std::span<std::byte> /*bytes*/, int /*root*/) {}
  // Element r of the result is what rank r passed.
  virtual std::vector<Bytes> all_gather_bytes(std::span<const std::byte> mine);
  // Element r of the argument goes to rank r; element r of the result came from rank r.
  virtual std::vector<Bytes> all_to_all(std::vector<Bytes> outgoing) { return outgoing; }
  // Between two different ranks, in order. send() may wait for the matching receive().
  virtual void send(int to, std::span<const std::byte> bytes);
  virtual Bytes receive(int from);

  bool is_root() const { return rank() == 0; }
  void barrier() { sum(0); }
  int64_t sum(int64_t value) { return reduced(value, Reduction::sum); }
  int64_t min(int64_t value) { return reduced(value, Reduction::min); }
  int64_t max(int64_t value) { return reduced(value, Reduction::max); }
  // The sum of the lower ranks' values.
  int64_t sum_before(int64_t value);

  // Resizes `values`, a vector or string of plain data, to the root's.
  template <typename Container>
  void broadcast(Container& values, int root = 0) {
    values.resize(max(rank() == root ? static_cast<int64_t>(values.size()) : 0));
    broadcast_bytes(std::as_writable_bytes(std::span(values)), root);
  }
  // All ranks' values, joined in rank order.
  template <typename T>
  std::vector<T> all_gather(const std::vector<T>& mine) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all;
    for (const Bytes& part : all_gather_bytes(std::as_bytes(std::span(mine)))) {
      if (part.empty()) continue;
      const size_t first = all.size();
      all.resize(first + part.size() / sizeof(T));
      std::memcpy(static_cast<void*>(all.data() + first), part.data(), part.size());
    }
    return all;
  }

 private:
  int64_t reduced(int64_t value, Reduction how) {
    all_reduce({&value, 1}, how);
    return value;
  }
};

}  // namespace scpipe
