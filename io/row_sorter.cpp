#include "io/row_sorter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/parallel.hpp"

namespace scpipe {
namespace {

using WideEntry = EntrySink::Entry;

struct NarrowEntry {
  uint32_t row;
  uint32_t gene;
  float value;
};

// All sorters share a scratch file, since there may be more of them than a process can open files.
std::shared_ptr<Spool> shared_spool(const std::filesystem::path& folder) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::weak_ptr<Spool>> spools;
  const std::scoped_lock guard(mutex);
  auto spool = spools[folder].lock();
  if (!spool) spools[folder] = spool = std::make_shared<Spool>(folder);
  return spool;
}

// A bucket is 2^shift rows: few enough for a reader to hold, and not so few that the runs' tables
// of buckets grow large.
int bucket_shift(const RowSorter::Matrix& matrix, int64_t sorted_rows) {
  constexpr int64_t kBucketEntries = 1 << 19;
  constexpr int64_t kMostBuckets = 4096;
  const int64_t row_entries = matrix.entries / std::max<int64_t>(matrix.rows, 1) + 1;
  const int64_t rows =
      std::max({kBucketEntries / row_entries, sorted_rows / kMostBuckets, int64_t{1}});
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(rows))) - 1;
}

bool fits_float(const WideEntry& entry) {
  return std::abs(entry.value) < 1e38 && static_cast<float>(entry.value) == entry.value;
}

}  // namespace

// Runs of entries in scratch, each ordered by bucket. The order of a row's entries is that of the
// file, so that repeats add up alike on any number of threads.
class RowSorter::Sorted {
 public:
  Sorted(const Matrix& matrix, Range rows, const std::filesystem::path& scratch, int threads)
      : rows_(rows),
        shift_(bucket_shift(matrix, rows.size())),
        spool_(shared_spool(scratch)),
        parts_(matrix.parts) {
    if (rows.size() > std::numeric_limits<uint32_t>::max()) {
      throw UserError("one rank can't sort {} cells of one file; use more ranks", rows.size());
    }
    parallel_for(matrix.parts, threads, [&](size_t part, int) {
      Buffer ordered;
      EntrySink sink(rows, [&](std::span<const WideEntry> entries) {
        parts_[part].push_back(std::ranges::all_of(entries, fits_float)
                                   ? write_run<NarrowEntry>(entries, ordered)
                                   : write_run<WideEntry>(entries, ordered));
      });
      matrix.scan(part, sink);
      sink.flush();
    });
  }

  bool covers(Range rows) const { return rows.begin >= rows_.begin && rows.end <= rows_.end; }

  // The entries of the bucket that holds `row`, with rows counted from the bucket's first.
  Range load_bucket(int64_t row, std::vector<WideEntry>& entries, Buffer& stored) const {
    const int64_t bucket = (row - rows_.begin) >> shift_;
    entries.clear();
    for (const std::vector<Run>& runs : parts_) {
      for (const Run& run : runs) {
        if (run.wide) {
          read_run<WideEntry>(run, bucket, entries, stored);
        } else {
          read_run<NarrowEntry>(run, bucket, entries, stored);
        }
      }
    }
    return {rows_.begin + (bucket << shift_),
            std::min(rows_.end, rows_.begin + ((bucket + 1) << shift_))};
  }

 private:
  struct Run {
    int64_t offset = 0;
    bool wide = false;
    std::vector<uint32_t> starts;  // of each bucket, and the end
  };

  template <typename Stored>
  Run write_run(std::span<const WideEntry> entries, Buffer& buffer) {
    Run run{.wide = std::is_same_v<Stored, WideEntry>};
    run.starts.resize((rows_.size() >> shift_) + 2);
    for (const WideEntry& entry : entries) ++run.starts[(entry.row >> shift_) + 1];
    std::partial_sum(run.starts.begin(), run.starts.end(), run.starts.begin());
    std::vector<uint32_t> next = run.starts;
    auto* ordered = buffer.room_for<Stored>(entries.size());
    const uint32_t in_bucket = (uint32_t{1} << shift_) - 1;
    for (const WideEntry& entry : entries) {
      ordered[next[entry.row >> shift_]++] = {entry.row & in_bucket, entry.gene,
                                              static_cast<decltype(Stored::value)>(entry.value)};
    }
    run.offset = spool_->append(std::as_bytes(std::span(ordered, entries.size())));
    return run;
  }

  template <typename Stored>
  void read_run(const Run& run, int64_t bucket, std::vector<WideEntry>& entries,
                Buffer& buffer) const {
    const size_t count = run.starts[bucket + 1] - run.starts[bucket];
    const std::span stored(buffer.room_for<Stored>(count), count);
    spool_->file().read(run.offset + static_cast<int64_t>(run.starts[bucket] * sizeof(Stored)),
                        std::as_writable_bytes(stored));
    for (const Stored& entry : stored) entries.push_back({entry.row, entry.gene, entry.value});
  }

  Range rows_;
  int shift_;
  std::shared_ptr<Spool> spool_;
  std::vector<std::vector<Run>> parts_;
};

void BucketReader::read(Range rows, BlockBuilder& builder) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (!builder.wants(row - rows.begin)) {
      builder.add_empty_row();
      continue;
    }
    if (row < held_.begin || row >= held_.end) {
      held_ = load({row, rows.end}, entries_);
      order_by_row();
    }
    const size_t first = starts_[row - held_.begin];
    const size_t count = starts_[row - held_.begin + 1] - first;
    builder.add_row(TypedSpan::of(genes_.as<uint32_t>() + first, count),
                    TypedSpan::of(values_.as<double>() + first, count));
  }
}

void BucketReader::order_by_row() {
  // Shifted by one, so that placing the entries turns each row's start into the next one's.
  starts_.assign(held_.size() + 2, 0);
  for (const WideEntry& entry : entries_) ++starts_[entry.row + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  auto* genes = genes_.room_for<uint32_t>(entries_.size());
  auto* values = values_.room_for<double>(entries_.size());
  for (const WideEntry& entry : entries_) {
    const size_t place = starts_[entry.row + 1]++;
    genes[place] = entry.gene;
    values[place] = entry.value;
  }
}

class RowSorter::Reader final : public BucketReader {
 public:
  explicit Reader(RowSorter& source) : source_(source) {}

 private:
  Range load(Range wanted, std::vector<WideEntry>& entries) override {
    return source_.sorted(wanted)->load_bucket(wanted.begin, entries, stored_);
  }

  RowSorter& source_;
  Buffer stored_;
};

RowSorter::RowSorter(Matrix matrix, const ReadOptions& options)
    : matrix_(std::move(matrix)),
      scratch_(options.scratch),
      threads_(options.threads),
      expected_{0, matrix_.rows} {}

std::vector<Granule> RowSorter::granules() {
  std::vector<Granule> granules = even_granules(matrix_.rows, matrix_.entries);
  // Where one thread scans the whole file, the others had better turn to other files.
  for (size_t i = 1; i < granules.size(); ++i) granules[i].follows_previous = matrix_.parts == 1;
  return granules;
}

void RowSorter::expect(Range rows) {
  const std::scoped_lock guard(mutex_);
  expected_ = rows;
}

std::unique_ptr<RowReader> RowSorter::reader() {
  return std::make_unique<Reader>(*this);
}

std::shared_ptr<const RowSorter::Sorted> RowSorter::sorted(Range needed) {
  const std::scoped_lock guard(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (sorted_ && sorted_->covers(needed)) return sorted_;
  if (needed.begin < expected_.begin || needed.end > expected_.end) expected_ = {0, matrix_.rows};
  try {
    sorted_ = std::make_shared<const Sorted>(matrix_, expected_, scratch_, threads_);
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  return sorted_;
}

std::vector<Granule> even_granules(int64_t rows, int64_t entries) {
  std::vector<Granule> granules;
  if (rows == 0) return granules;
  const int64_t row_entries = std::max<int64_t>(divide_up(entries, rows), 1);
  const int64_t step =
      std::clamp<int64_t>(granule_entries(entries) / row_entries, 1, kMostGranuleRows);
  const auto entries_before = [&](int64_t row) {
    return static_cast<int64_t>(static_cast<__int128_t>(entries) * row / rows);
  };
  for (int64_t begin = 0; begin < rows; begin += step) {
    const int64_t end = std::min(rows, begin + step);
    granules.push_back({end - begin, entries_before(end) - entries_before(begin)});
  }
  return granules;
}

}  // namespace scpipe
