#pragma once

#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "core/communicator.hpp"
#include "core/table.hpp"

namespace scpipe {

// Holds and sends equal columns once: thousands of shards mostly have the same genes.
class ColumnPool {
 public:
  using Columns = std::vector<std::shared_ptr<Column>>;

  // Thread-safe. The number is this rank's own.
  int32_t add(const Column& column);

  // Collective. Element [r][n] is the column that rank r numbered n. Equal columns are one object.
  std::vector<Columns> share(Communicator& ranks) const;

 private:
  std::mutex mutex_;
  std::vector<Bytes> packed_;
  std::unordered_multimap<uint64_t, int32_t> numbers_by_hash_;
};

// A table without its index, whose columns are in a pool.
struct PooledTable {
  std::string index_name;
  std::vector<std::string> names;
  std::vector<int32_t> numbers;

  static PooledTable of(const Table& table, ColumnPool& pool);
  // `columns` are those of the rank that pooled it.
  Table restored(const ColumnPool::Columns& columns) const;
  static auto wired(auto& self) { return std::tie(self.index_name, self.names, self.numbers); }
};

}  // namespace scpipe
