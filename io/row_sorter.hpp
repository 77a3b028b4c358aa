#pragma once

#include <exception>
#include <functional>
#include <mutex>

#include "io/shard.hpp"

namespace scpipe {

// Takes the entries of a scan on one thread, and keeps those of the rows that are being sorted.
class EntrySink {
 public:
  struct Entry {
    uint32_t row;  // counted from rows().begin
    uint32_t gene;
    double value;
  };
  using Flush = std::function<void(std::span<const Entry>)>;

  EntrySink(Range rows, Flush flush) : rows_(rows), flush_(std::move(flush)) {}

  // A scan may skip the other rows, if that saves it work.
  Range rows() const { return rows_; }
  // The scan has checked that `gene` is one of the matrix's.
  void add(int64_t cell, int64_t gene, double value) {
    if (cell < rows_.begin || cell >= rows_.end) return;
    entries_.push_back(
        {static_cast<uint32_t>(cell - rows_.begin), static_cast<uint32_t>(gene), value});
    if (entries_.size() == kMostHeld) flush();
  }
  void flush() {
    if (!entries_.empty()) flush_(entries_);
    entries_.clear();
  }

 private:
  static constexpr size_t kMostHeld = 1 << 20;

  Range rows_;
  Flush flush_;
  std::vector<Entry> entries_;
};

// Makes rows of entries that come in another order, a bucket of consecutive rows at a time.
class BucketReader : public RowReader {
 public:
  void read(Range rows, BlockBuilder& builder) final;

 private:
  // Gives the entries of a bucket that holds `wanted.begin`, with rows counted from the bucket's
  // first, and returns its rows. A row's entries keep their order.
  virtual Range load(Range wanted, std::vector<EntrySink::Entry>& entries) = 0;
  void order_by_row();

  Range held_;
  std::vector<EntrySink::Entry> entries_;
  std::vector<size_t> starts_;
  Buffer genes_, values_;
};

// A matrix whose file has no access by rows. The first read scans the file once and sorts the
// expected rows into scratch, with about 30 MB for each scanning thread.
class RowSorter final : public MatrixSource {
 public:
  struct Matrix {
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t entries = 0;  // an estimate will do
    DType type = DType::f64;
    // Pieces of the file that can be scanned side by side. The cut depends on the file alone.
    size_t parts = 1;
    // Gives the sink each entry of one part, always in the same order.
    std::function<void(size_t part, EntrySink&)> scan;
    // Whether a scan for a few rows reads little else.
    bool skips_rows = false;
  };

  RowSorter(Matrix matrix, const ReadOptions& options);

  const Matrix& matrix() const { return matrix_; }
  int64_t columns() const override { return matrix_.columns; }
  DType stored_type() const override { return matrix_.type; }
  std::vector<Granule> granules() override;
  bool slow_to_decode() const override { return true; }
  void expect(Range rows) override;
  std::unique_ptr<RowReader> reader() override;

 private:
  class Sorted;
  class Reader;

  std::shared_ptr<const Sorted> sorted(Range needed);

  Matrix matrix_;
  std::filesystem::path scratch_;
  int threads_;
  std::mutex mutex_;
  Range expected_;
  std::shared_ptr<const Sorted> sorted_;
  std::exception_ptr failure_;  // so that the waiting readers don't each scan a bad file again
};

// Granules for rows that are taken to have equally many entries.
std::vector<Granule> even_granules(int64_t rows, int64_t entries);

}  // namespace scpipe
