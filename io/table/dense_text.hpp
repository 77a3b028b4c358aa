#pragma once

#include <functional>
#include <optional>

#include "core/table.hpp"
#include "io/shard.hpp"
#include "io/table/dense_parser.hpp"

namespace scpipe::dense {

// A table's file as plain lines, which threads read side by side. One that is gzipped, in UTF-16
// or has old Macs' line ends is rewritten into scratch first.
class Text {
 public:
  // The layout and the labels of the first rows, without reading on. Nothing if it is no table.
  static std::optional<std::pair<Layout, Strings>> peek(const std::filesystem::path& path);

  // Reads all labels.
  Text(std::filesystem::path path, const ReadOptions& options);

  const Layout& layout() const { return layout_; }
  int64_t rows() const { return first_rows_.back(); }
  size_t parts() const { return first_rows_.size() - 1; }
  Range rows_of(size_t part) const { return {first_rows_[part], first_rows_[part + 1]}; }
  // The label columns as text, which it hands over.
  Table take_labels() { return std::move(labels_); }

  // The values of each of the part's rows within `wanted`.
  void scan(size_t part, Range wanted,
            const std::function<void(int64_t row, std::span<const Value>)>& take) const;

 private:
  // Of the rows that start in the part. Returns how many lines do.
  int64_t for_each_row(size_t part, const std::function<void(std::string_view)>& take) const;
  void index(size_t parts, int threads);

  std::filesystem::path path_, plain_;
  Layout layout_;
  int64_t start_ = 0, size_ = 0;
  std::vector<int64_t> first_rows_{0};
  Table labels_;
};

}  // namespace scpipe::dense
