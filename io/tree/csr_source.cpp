#include <algorithm>

#include "io/matrix_sample.hpp"
#include "io/tree/stored_matrix.hpp"

namespace scpipe::tree {
namespace {

// As the genes of Cell Ranger 3 do.
bool descends(TypedSpan genes) {
  return genes.size > 1 && with_type(genes.type, [&](auto zero) {
           return genes.as<decltype(zero)>().front() > genes.as<decltype(zero)>().back();
         });
}

class CsrReader final : public RowReader {
 public:
  CsrReader(const StoredMatrix& matrix, std::unique_ptr<ArrayReader> indptr,
            std::unique_ptr<ArrayReader> indices, std::unique_ptr<ArrayReader> data)
      : matrix_(matrix),
        indptr_(std::move(indptr)),
        indices_(std::move(indices)),
        data_(std::move(data)),
        batch_entries_(kBatchBytes / static_cast<int64_t>(std::max(size_of(indices_->type()),
                                                                   size_of(data_->type())))) {}

  void read(Range rows, BlockBuilder& builder) override {
    if (rows.empty()) return;
    needing(matrix_.path, [&] {
      indptr_->integers({rows.begin, rows.end + 1}, offsets_);
      check_offsets(offsets_, rows.begin, matrix_);
      for (int64_t row = 0; row < rows.size();) {
        if (builder.wants(row)) {
          const Range batch{row, end_of_batch(row, rows.size(), builder)};
          read_batch(batch, builder);
          row = batch.end;
        } else {
          builder.add_empty_row();
          ++row;
        }
      }
    });
  }

 private:
  // A batch ends with a wanted row, before it grows too large or has a long gap.
  int64_t end_of_batch(int64_t first, int64_t rows, const BlockBuilder& builder) const {
    constexpr int64_t kLongestGap = 4096;  // entries that cost about as much as another read
    int64_t end = first + 1;
    for (int64_t row = end; row < rows; ++row) {
      if (offsets_[row + 1] - offsets_[first] > batch_entries_) break;
      if (offsets_[row] - offsets_[end] > kLongestGap) break;
      if (builder.wants(row)) end = row + 1;
    }
    return end;
  }

  void read_batch(Range batch, BlockBuilder& builder) {
    const Range entries{offsets_[batch.begin], offsets_[batch.end]};
    const TypedSpan genes = indices_->numbers(entries);
    const TypedSpan values = data_->numbers(entries);
    for (int64_t row = batch.begin; row < batch.end; ++row) {
      const size_t first = offsets_[row] - entries.begin;
      const size_t count = offsets_[row + 1] - offsets_[row];
      const TypedSpan own_genes = genes.slice(first, count);
      const bool turns = !builder.needs_stored_order() && descends(own_genes);
      if (builder.wants(row) && (matrix_.kept_columns || turns)) {
        add_rearranged(row, own_genes, values.slice(first, count), builder);
      } else {
        builder.add_row(own_genes, values.slice(first, count));
      }
    }
  }

  // Keeps the chosen columns, and turns a descending row round, which spares the builder a sort.
  void add_rearranged(int64_t row, TypedSpan genes, TypedSpan values, BlockBuilder& builder) {
    genes_.resize(genes.size);
    to_integers(genes, genes_.data());
    with_type(values.type, [&](auto zero) {
      using Value = decltype(zero);
      auto* kept_values = values_.room_for<Value>(values.size);
      size_t kept = 0;
      for (size_t i = 0; i < genes_.size(); ++i) {
        const int64_t gene = genes_[i];
        if (gene < 0 || gene >= matrix_.columns) {
          throw BadRow(row, fmt::format("gene index {} is outside the matrix's {} genes", gene,
                                        matrix_.columns));
        }
        genes_[kept] = matrix_.number_of(gene);
        kept_values[kept] = values.as<Value>()[i];
        kept += genes_[kept] >= 0 ? 1 : 0;
      }
      genes_.resize(kept);
      if (kept > 1 && genes_.front() > genes_.back()) {
        std::reverse(genes_.begin(), genes_.end());
        std::reverse(kept_values, kept_values + kept);
      }
      builder.add_row(TypedSpan::of(genes_.data(), kept), TypedSpan::of(kept_values, kept));
    });
  }

  const StoredMatrix& matrix_;
  std::unique_ptr<ArrayReader> indptr_, indices_, data_;
  int64_t batch_entries_;
  std::vector<int64_t> offsets_, genes_;
  Buffer values_;
};

class CsrSource final : public MatrixSource, public IndexedMatrix {
 public:
  explicit CsrSource(StoredMatrix matrix)
      : matrix_(std::move(matrix)), columns_(matrix_.kept_count()) {}

  int64_t columns() const override { return columns_; }
  DType stored_type() const override { return matrix_.type; }
  int64_t stored_values() const override { return matrix_.entries; }
  bool slow_to_decode() const override { return !matrix_.compression.empty(); }

  std::vector<Granule> granules() override {
    return needing(matrix_.path, [&] { return cut_into_granules(); });
  }

  std::unique_ptr<RowReader> reader() override {
    return needing(matrix_.path, [&] {
      NodePtr root;
      return std::make_unique<CsrReader>(matrix_, indptr_.reader(matrix_, "/indptr", root),
                                         indices_.reader(matrix_, "/indices", root),
                                         data_.reader(matrix_, "/data", root));
    });
  }

 private:
  std::vector<Granule> cut_into_granules() {
    constexpr int64_t kSliceRows = 1 << 16;
    const int64_t most_entries = granule_entries(matrix_.entries);
    NodePtr root;
    const auto indptr = indptr_.reader(matrix_, "/indptr", root);
    std::vector<Granule> granules;
    std::vector<int64_t> offsets;
    for (int64_t first = 0; first < matrix_.rows; first += kSliceRows) {
      indptr->integers({first, std::min(matrix_.rows, first + kSliceRows) + 1}, offsets);
      check_slice(offsets, first);
      for (size_t row = 0; row + 1 < offsets.size(); ++row) {
        const int64_t entries = offsets[row + 1] - offsets[row];
        if (granules.empty() || granules.back().rows == kMostGranuleRows ||
            granules.back().entries + entries > most_entries) {
          granules.emplace_back();
        }
        ++granules.back().rows;
        granules.back().entries += entries;
      }
    }
    return granules;
  }

  void check_slice(std::span<const int64_t> offsets, int64_t first) const {
    try {
      check_offsets(offsets, first, matrix_);
    } catch (const BadRow& fault) {
      const int64_t row = first + fault.row();
      report_damage(matrix_.path,
                    fmt::format("at cell '{}' (row {}), {}",
                                matrix_.cell_name ? matrix_.cell_name(row) : std::to_string(row),
                                row, fault.what()));
    }
  }

  StoredMatrix matrix_;
  int64_t columns_;
  SharedArray indptr_, indices_, data_;
};

}  // namespace

std::shared_ptr<MatrixSource> open_csr(StoredMatrix matrix) {
  return std::make_shared<CsrSource>(std::move(matrix));
}

}  // namespace scpipe::tree
