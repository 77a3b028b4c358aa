#include "io/files/text_stream.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/limits.hpp"

namespace scpipe {
namespace {

// Counts without keeping, and stops once past `limit`, so that too much text costs no memory.
int64_t inflated_bytes(const std::filesystem::path& path, int64_t limit) {
  TextStream stream(path);
  int64_t bytes = 0;
  for (std::string_view piece; bytes <= limit && !(piece = stream.next()).empty();) {
    bytes += std::ssize(piece);
  }
  return bytes;
}

}  // namespace

TextStream::TextStream(std::filesystem::path path, size_t piece_bytes)
    : path_(std::move(path)), piece_(piece_bytes, '\0') {
  const File file = File::open_to_read(path_);
  file_bytes_ = file.size();
  const int descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) throw SystemError("can't read {}: {}", path_.string(), errno_text(errno));
  stream_.reset(gzdopen(descriptor, "rb"));
  if (!stream_) {
    close(descriptor);
    throw std::bad_alloc();
  }
  // zlib inflates straight into a piece that is at least twice its own buffer.
  gzbuffer(stream_.get(), piece_bytes / 2);
}

void TextStream::Close::operator()(gzFile_s* stream) const {
  gzclose(stream);
}

std::string_view TextStream::next() {
  const int count = gzread(stream_.get(), piece_.data(), piece_.size());
  int status = Z_OK;
  gzerror(stream_.get(), &status);
  if (status == Z_ERRNO) throw UserError("can't read {}: {}", path_.string(), errno_text(errno));
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (count < 0 || status != Z_OK) {
    throw UserError("{} is {}; copy or download it again", path_.string(),
                    status == Z_BUF_ERROR ? "truncated: its gzip data ends early"
                                          : "damaged: its gzip data can't be inflated");
  }
  return {piece_.data(), static_cast<size_t>(count)};
}

bool TextStream::is_gzip() const {
  return gzdirect(stream_.get()) == 0;
}

int64_t TextStream::most_bytes() const {
  constexpr int64_t kLargestRatio = 1032;
  return is_gzip() ? file_bytes_ * kLargestRatio : file_bytes_;
}

std::optional<std::string> whole_text(const std::filesystem::path& path, int64_t most_bytes) {
  TextStream stream(path);
  const int64_t bytes = stream.is_gzip() ? inflated_bytes(path, most_bytes) : stream.most_bytes();
  if (bytes > most_bytes) return std::nullopt;
  std::string text;
  text.reserve(bytes);
  for (std::string_view piece; !(piece = stream.next()).empty();) text += piece;
  return text;
}

void for_each_line(const std::filesystem::path& path,
                   const std::function<bool(std::string_view)>& take) {
  int64_t empty_lines = 0;  // held back until it is known that more follows
  const auto pass_on = [&](std::string_view line) {
    if (line.find_first_not_of(" \t\r") == line.npos) return ++empty_lines > 0;
    for (; empty_lines > 0; --empty_lines) {
      if (!take({})) return false;
    }
    return take(line.substr(0, line.find_last_not_of('\r') + 1));
  };

  TextStream stream(path);
  std::string line;
  std::string_view piece = stream.next();
  if (piece.find('\0') != piece.npos) {
    throw UserError("{} is neither UTF-8 text nor such text in gzip; save it as one of these",
                    path.string());
  }
  if (piece.starts_with("\xEF\xBB\xBF")) piece.remove_prefix(3);
  for (; !piece.empty(); piece = stream.next()) {
    for (size_t end = 0; (end = piece.find('\n')) != piece.npos; piece.remove_prefix(end + 1)) {
      if (!pass_on(line.empty() ? piece.substr(0, end) : line.append(piece, 0, end))) return;
      line.clear();
    }
    line += piece;
    if (line.size() > limits::kLongestLine) {
      throw UserError("{} has a line of more than {} bytes; it should have a name on each line",
                      path.string(), limits::kLongestLine);
    }
  }
  pass_on(line);
}

}  // namespace scpipe
