#include "pipeline/input/repeated_names.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/wire.hpp"
#include "pipeline/input/unique_names.hpp"

namespace scpipe {
namespace {

constexpr int kGroupBits = 10;
constexpr size_t kGroups = 1 << kGroupBits;  // at 100M names, a group still fits a core's cache
constexpr size_t kNamesPerRound = 1 << 21;   // that a rank sends at once

using Key = std::string_view (*)(std::string_view name);

// All names whose keys hash alike, in the order of their cells.
struct Group {
  Strings names;
  std::vector<int64_t> cells;

  static auto wired(auto& self) { return std::tie(self.names, self.cells); }
};

// This rank's rows, sorted by group.
class Grouping {
 public:
  Grouping(const Strings& names, Key key, int64_t first_cell, int threads)
      : names_(names), first_cell_(first_cell), rows_(names.size()), starts_(kGroups + 1) {
    if (names.size() > UINT32_MAX) throw UserError("a rank can't hold 2^32 cells; use more ranks");
    const size_t slices = std::min<size_t>(threads, names.size() / 4096 + 1);
    const auto for_each_row = [&](const auto& task) {
      parallel_for(slices, threads, [&](size_t slice, int) {
        const size_t end = names.size() * (slice + 1) / slices;
        for (size_t row = names.size() * slice / slices; row < end; ++row) task(slice, row);
      });
    };
    std::vector<uint16_t> groups(names.size());
    std::vector<size_t> places(slices * kGroups);
    for_each_row([&](size_t slice, size_t row) {
      // The high bits, since NameIndex uses the low ones.
      groups[row] = std::hash<std::string_view>{}(key(names[row])) >> (64 - kGroupBits);
      ++places[slice * kGroups + groups[row]];
    });
    for (size_t group = 0, place = 0; group < kGroups; starts_[++group] = place) {
      for (size_t slice = 0; slice < slices; ++slice) {
        place += std::exchange(places[slice * kGroups + group], place);
      }
    }
    for_each_row([&](size_t slice, size_t row) {
      rows_[places[slice * kGroups + groups[row]]++] = static_cast<uint32_t>(row);
    });
  }

  Group part_of(size_t number) const {
    constexpr size_t kAhead = 8;  // the rows lie far apart
    Group group;
    const size_t end = starts_[number + 1];
    group.cells.reserve(end - starts_[number]);
    for (size_t i = starts_[number]; i < end; ++i) {
      if (i + 2 * kAhead < end) {
        __builtin_prefetch(&names_.ends()[rows_[i + 2 * kAhead]]);
        __builtin_prefetch(names_[rows_[i + kAhead]].data());
      }
      group.names.push_back(names_[rows_[i]]);
      group.cells.push_back(first_cell_ + rows_[i]);
    }
    return group;
  }

 private:
  const Strings& names_;
  int64_t first_cell_;
  std::vector<uint32_t> rows_;
  std::vector<size_t> starts_;
};

// Collective. Calls `visit` for each group, on some thread of some rank.
void for_each_group(const Strings& names, Key key, const NameLayout& layout, Communicator& ranks,
                    const std::function<void(const Group&)>& visit) {
  const Grouping grouping(names, key, layout.rank_starts[ranks.rank()], layout.threads);
  if (ranks.size() == 1) {
    parallel_for(kGroups, layout.threads,
                 [&](size_t group, int) { visit(grouping.part_of(group)); });
    return;
  }
  const size_t size = ranks.size();
  const size_t rounds = ranks.max(static_cast<int64_t>(names.size())) / kNamesPerRound + 1;
  const size_t per_rank = divide_up(kGroups, rounds * size);
  for (size_t first = 0; first < kGroups; first += per_rank * size) {
    std::vector<std::vector<Group>> parts(size, std::vector<Group>(per_rank));
    parallel_for(std::min(per_rank * size, kGroups - first), layout.threads,
                 [&](size_t i, int) { parts[i % size][i / size] = grouping.part_of(first + i); });
    std::vector<Bytes> messages(size);
    parallel_for(size, layout.threads, [&](size_t rank, int) {
      messages[rank] = to_bytes(std::exchange(parts[rank], {}));
    });
    messages = ranks.all_to_all(std::move(messages));
    parallel_for(size, layout.threads, [&](size_t rank, int) {
      parts[rank] = from_bytes<std::vector<Group>>(std::exchange(messages[rank], {}));
    });
    parallel_for(per_rank, layout.threads, [&](size_t i, int) {
      Group group;
      for (const std::vector<Group>& from_rank : parts) {
        group.names.append(from_rank[i].names);
        group.cells.insert(group.cells.end(), from_rank[i].cells.begin(), from_rank[i].cells.end());
      }
      visit(group);
    });
  }
}

// The group's rows, cut where a new shard starts.
std::vector<Range> rows_by_shard(const Group& group, const NameLayout& layout) {
  std::vector<Range> runs;
  for (auto cell = group.cells.begin(); cell != group.cells.end();) {
    const auto end =
        std::upper_bound(layout.shard_starts.begin(), layout.shard_starts.end(), *cell);
    const auto next = std::lower_bound(cell, group.cells.end(), *end);
    runs.push_back({cell - group.cells.begin(), next - group.cells.begin()});
    cell = next;
  }
  return runs;
}

bool has_repeats(const Strings& names, Range rows) {
  NameIndex index(names, rows.size());
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (index.add(static_cast<int32_t>(row)) != row) return true;
  }
  return false;
}

// Without every "-1" at its end, so that a name meets those that a suffix could turn it into.
std::string_view stem_of(std::string_view name) {
  while (true) {
    const size_t dash = name.find_last_not_of("0123456789");
    if (dash == std::string_view::npos || name[dash] != '-') return name;
    name = name.substr(0, dash);
  }
}

}  // namespace

Repeats find_repeats(const Strings& names, const NameLayout& layout, Communicator& ranks) {
  std::atomic<bool> within = false;
  std::atomic<bool> across = false;
  const Key whole = [](std::string_view name) { return name; };
  for_each_group(names, whole, layout, ranks, [&](const Group& group) {
    if (within) return;
    if (!across && !has_repeats(group.names, {0, std::ssize(group.cells)})) return;
    across = true;
    for (const Range& rows : rows_by_shard(group, layout)) {
      if (has_repeats(group.names, rows)) within = true;
    }
  });
  return {ranks.max(within ? 1 : 0) > 0, ranks.max(across ? 1 : 0) > 0};
}

int64_t make_unique_within_shards(Strings& names, const NameLayout& layout, Communicator& ranks) {
  const std::vector<int64_t>& starts = layout.rank_starts;
  std::vector<std::vector<Suffix>> for_rank(ranks.size());
  std::mutex mutex;
  for_each_group(names, stem_of, layout, ranks, [&](const Group& group) {
    for (const Range& rows : rows_by_shard(group, layout)) {
      const std::vector<Suffix> found = suffixes_for_repeats(group.names, rows);
      const std::lock_guard lock(mutex);
      for (const Suffix& suffix : found) {
        const int64_t cell = group.cells[suffix.row];
        const size_t rank =
            std::upper_bound(starts.begin(), starts.end(), cell) - starts.begin() - 1;
        for_rank[rank].push_back({cell - starts[rank], suffix.number});
      }
    }
  });
  std::vector<Bytes> messages;
  messages.reserve(for_rank.size());
  for (std::vector<Suffix>& suffixes : for_rank)
    messages.push_back(to_bytes(std::exchange(suffixes, {})));
  std::vector<Suffix> mine;
  for (const Bytes& message : ranks.all_to_all(std::move(messages))) {
    const auto suffixes = from_bytes<std::vector<Suffix>>(message);
    mine.insert(mine.end(), suffixes.begin(), suffixes.end());
  }
  std::ranges::sort(mine, [](const Suffix& a, const Suffix& b) { return a.row < b.row; });
  if (!mine.empty()) names = with_suffixes(names, mine);
  return ranks.sum(std::ssize(mine));
}

}  // namespace scpipe
