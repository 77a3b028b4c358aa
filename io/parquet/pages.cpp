#include "io/parquet/pages.hpp"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <utility>

namespace scpipe::pq {
namespace {

// Arrow's streams allocate for every page, and read even the pages that are skipped.
class PageStream final : public arrow::io::InputStream {
 public:
  PageStream(const File& file, Range bytes)
      : file_(file), position_(bytes.begin), end_(bytes.end) {}

  // The page reader skips a page by reading it and dropping the result.
  void drop_next_read() { dropping_ = true; }

  arrow::Result<std::string_view> Peek(int64_t count) override {
    count = available(count);
    if (!has_peeked(count)) {
      peeked_ = {position_, position_ + count};
      load(header_, count);
    }
    return std::string_view(peeked_data(), count);
  }

  // The result is valid until the next page is asked for.
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    count = available(count);
    std::string_view bytes;
    if (!std::exchange(dropping_, false)) {
      bytes = {has_peeked(count) ? peeked_data() : load(page_, count), static_cast<size_t>(count)};
    }
    position_ += count;
    return std::make_shared<arrow::Buffer>(bytes);
  }

  arrow::Result<int64_t> Read(int64_t count, void* to) override {
    count = available(count);
    file_.read(position_, {static_cast<std::byte*>(to), static_cast<size_t>(count)});
    position_ += count;
    return count;
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  int64_t available(int64_t count) const { return std::clamp<int64_t>(count, 0, end_ - position_); }
  bool has_peeked(int64_t count) const {
    return position_ >= peeked_.begin && position_ + count <= peeked_.end;
  }
  const char* peeked_data() const { return header_.data() + (position_ - peeked_.begin); }
  const char* load(std::string& memory, int64_t count) const {
    if (std::ssize(memory) < count) memory.resize(count);
    file_.read(position_, std::as_writable_bytes(std::span(memory.data(), count)));
    return memory.data();
  }

  const File& file_;
  int64_t position_;
  int64_t end_;
  Range peeked_;
  std::string header_, page_;
  bool dropping_ = false;
};

}  // namespace

std::unique_ptr<parquet::PageReader> open_pages(
    const OpenFile& file, int group, int column,
    std::function<bool(const parquet::DataPageStats&)> wanted) {
  const auto chunk = file.footer->chunk(group, column);
  if (!chunk->file_path().empty()) fail_as_corrupt("its data is in " + chunk->file_path());
  int64_t first = chunk->data_page_offset();
  if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0) {
    first = first > 0 ? std::min(first, chunk->dictionary_page_offset())
                      : chunk->dictionary_page_offset();
  }
  const int64_t size = file.file.size();
  const int64_t bytes = chunk->total_compressed_size();
  if (first < 0 || bytes < 0 || first > size || bytes > size - first) {
    fail_as_corrupt("a column lies beyond its end");
  }
  constexpr int64_t kUncountedHeader = 100;  // early parquet-mr left one out of the chunk's size
  const auto stream = std::make_shared<PageStream>(
      file.file, Range{first, std::min(size, first + bytes + kUncountedHeader)});
  const bool mislabels_compression = file.footer->metadata->writer_version().VersionLt(
      parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  auto pages = parquet::PageReader::Open(stream, chunk->num_values(), chunk->compression(),
                                         reader_properties(), file.footer->column(column),
                                         mislabels_compression);
  pages->set_data_page_filter(
      [stream, wanted = std::move(wanted)](const parquet::DataPageStats& page) {
        if (wanted(page)) return false;
        stream->drop_next_read();
        return true;
      });
  return pages;
}

}  // namespace scpipe::pq
