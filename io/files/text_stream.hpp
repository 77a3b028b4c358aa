#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace scpipe {

// A file's text in pieces, inflated if its content is gzip.
class TextStream {
 public:
  explicit TextStream(std::filesystem::path path, size_t piece_bytes = 1 << 17);

  // Valid until the next call, and empty at the end.
  std::string_view next();
  bool is_gzip() const;
  // The most text that a file of this size and kind can hold.
  int64_t most_bytes() const;

 private:
  struct Close {
    void operator()(gzFile_s* stream) const;
  };

  std::filesystem::path path_;
  int64_t file_bytes_ = 0;
  std::unique_ptr<gzFile_s, Close> stream_;
  std::string piece_;
};

// All of a file's text, inflated if need be; nothing if that is more than `most_bytes`.
std::optional<std::string> whole_text(const std::filesystem::path& path, int64_t most_bytes);

// Calls `take` with each line, while that returns true. Line ends, a byte order mark and the empty
// lines at the file's end are left out.
void for_each_line(const std::filesystem::path& path,
                   const std::function<bool(std::string_view)>& take);

}  // namespace scpipe
