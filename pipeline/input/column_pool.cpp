#include "pipeline/input/column_pool.hpp"

#include <string_view>

#include "core/wire.hpp"

namespace scpipe {
namespace {

std::string_view as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

uint64_t hash_of(const Bytes& bytes) {
  return std::hash<std::string_view>{}(as_text(bytes));
}

}  // namespace

int32_t ColumnPool::add(const Column& column) {
  Bytes bytes = to_bytes(column);
  const uint64_t hash = hash_of(bytes);
  const std::lock_guard lock(mutex_);
  for (auto [match, end] = numbers_by_hash_.equal_range(hash); match != end; ++match) {
    if (as_text(packed_[match->second]) == as_text(bytes)) return match->second;
  }
  packed_.push_back(std::move(bytes));
  return numbers_by_hash_.emplace(hash, static_cast<int32_t>(packed_.size() - 1))->second;
}

std::vector<ColumnPool::Columns> ColumnPool::share(Communicator& ranks) const {
  struct Offer {
    uint64_t hash;
    int32_t rank, number;
  };
  Columns shared;
  std::vector<int32_t> places(packed_.size(), -1);  // of this rank's columns in `shared`
  // The first rank with each hash sends its column. Only a collision takes a second round.
  while (true) {
    std::vector<Offer> offers;
    for (const auto& [hash, number] : numbers_by_hash_) {
      if (places[number] < 0) offers.push_back({hash, ranks.rank(), number});
    }
    offers = ranks.all_gather(offers);
    if (offers.empty()) break;
    std::unordered_map<uint64_t, Offer> chosen;
    std::vector<Bytes> sent;
    for (const Offer& offer : offers) {
      if (chosen.emplace(offer.hash, offer).second && offer.rank == ranks.rank()) {
        sent.push_back(packed_[offer.number]);
      }
    }
    for (const Bytes& bytes : all_gather_values(ranks, std::move(sent))) {
      for (auto [mine, end] = numbers_by_hash_.equal_range(hash_of(bytes)); mine != end; ++mine) {
        if (as_text(packed_[mine->second]) != as_text(bytes)) continue;
        places[mine->second] = static_cast<int32_t>(shared.size());
      }
      shared.push_back(std::make_shared<Column>(from_bytes<Column>(bytes)));
    }
  }

  std::vector<Columns> by_rank;
  for (const auto& theirs : all_gather_values(ranks, std::vector<std::vector<int32_t>>{places})) {
    by_rank.emplace_back();
    for (const int32_t place : theirs) by_rank.back().push_back(shared[place]);
  }
  return by_rank;
}

PooledTable PooledTable::of(const Table& table, ColumnPool& pool) {
  PooledTable pooled{table.index_name, table.names(), {}};
  for (const Table::Entry& entry : table.columns) pooled.numbers.push_back(pool.add(*entry.column));
  return pooled;
}

Table PooledTable::restored(const ColumnPool::Columns& columns) const {
  Table table{.index_name = index_name};
  for (size_t i = 0; i < names.size(); ++i)
    table.columns.push_back({names[i], columns[numbers[i]]});
  return table;
}

}  // namespace scpipe
