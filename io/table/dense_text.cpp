#include "io/table/dense_text.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "io/files/encoding.hpp"
#include "io/files/text_stream.hpp"
#include "io/files/unpack.hpp"
#include "io/shard_checks.hpp"

namespace scpipe::dense {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kPartBytes = 4 << 20;
// The names of two million cells fit.
constexpr size_t kLongestRow = 64 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

[[noreturn]] void refuse_long_line(const fs::path& path) {
  throw UserError("{} has a line of over {}, which no table of counts has; save it as h5ad",
                  path.string(), as_size(kLongestRow));
}

// A file's text in pieces of whole lines that end in '\n'.
class Lines {
 public:
  explicit Lines(const fs::path& path)
      : path_(path), stream_(path, 1 << 20), piece_(stream_.next()) {
    if (!contains(piece_.substr(0, 4), '\0')) return;
    // Spreadsheets save UTF-16, and they hold no large matrix.
    const std::optional<std::string> bytes = whole_text(path, 4 * kLongestRow);
    try {
      if (bytes) piece_ = decoded_ = to_utf8(*bytes);
    } catch (const UserError&) {
      throw Fault("it is no text");
    }
  }

  // Whether they are the file's own bytes, as far as they have been read.
  bool is_as_stored() const { return !stream_.is_gzip() && decoded_.empty() && !has_lone_returns_; }

  // Empty at the end.
  std::string next() {
    size_t end = 0;
    while (!piece_.empty() && end == 0) {
      const size_t before = held_.size();
      held_ += piece_;
      piece_ = decoded_.empty() ? stream_.next() : "";
      // A last \r may be half of a CRLF.
      const std::string_view added = std::string_view(held_).substr(before);
      const size_t last =
          added.substr(0, added.size() - (added.ends_with('\r') ? 1 : 0)).find_last_of("\r\n");
      end = last == added.npos ? 0 : before + last + 1;
      if (held_.size() - end > kLongestRow) refuse_long_line(path_);
    }
    if (piece_.empty()) end = held_.size();
    std::string text = held_.substr(0, end);
    held_.erase(0, end);
    for (size_t at = 0; (at = text.find('\r', at)) != text.npos; ++at) {
      if (text[at + 1] == '\n' || text[at + 1] == '\r') continue;
      text[at] = '\n';
      has_lone_returns_ = true;
    }
    return text;
  }

 private:
  fs::path path_;
  TextStream stream_;
  std::string_view piece_;
  std::string held_, decoded_;
  bool has_lone_returns_ = false;
};

// Enough for the header and some rows.
std::string head_of(Lines& lines) {
  constexpr int64_t kLines = 40;
  constexpr size_t kEnough = 4 << 20;
  std::string head;
  for (int64_t count = 0;
       count < (head.size() < kEnough ? kLines : 4) && head.size() < 2 * kLongestRow;) {
    const std::string more = lines.next();
    if (more.empty()) break;
    count += std::ranges::count(more, '\n');
    head += more;
  }
  if (contains(head, '\0')) throw Fault("it is no text in UTF-8");
  return head;
}

size_t mark_bytes(std::string_view head) {
  return head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
}

}  // namespace

std::optional<std::pair<Layout, Strings>> Text::peek(const fs::path& path) {
  try {
    Lines lines(path);
    const std::string head = head_of(lines);
    std::string_view rest = std::string_view(head).substr(mark_bytes(head));
    const Layout layout = Layout::of(rest);
    rest.remove_prefix(layout.header_end);
    Strings names;
    std::vector<std::string> labels;
    while (!rest.empty()) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      if (is_passed_over(line, layout.separator)) continue;
      labels.clear();
      read_labels(line, layout, labels);
      names.push_back(labels.empty() ? "" : labels[0]);
    }
    return std::pair(layout, std::move(names));
  } catch (const Fault&) {
    return std::nullopt;
  }
}

Text::Text(fs::path path, const ReadOptions& options) : path_(std::move(path)), plain_(path_) {
  std::optional<Lines> lines;
  std::string head;
  try {
    head = head_of(lines.emplace(path_));
    layout_ = Layout::of(std::string_view(head).substr(mark_bytes(head)));
  } catch (const Fault& fault) {
    throw UserError(
        "{} is not an h5ad, h5mu, loom, 10x .h5, mtx or parquet file, nor a table of counts, since "
        "{}; convert it to one of these",
        path_.string(), fault.what());
  }
  for (std::string& heading : layout_.headings) heading = to_utf8(heading);
  start_ = static_cast<int64_t>(mark_bytes(head) + layout_.header_end);
  if (!lines->is_as_stored()) {
    bool is_first = true;
    plain_ = rewritten_copy(path_, options.scratch, [&]() -> std::string_view {
      return std::exchange(is_first, false) ? head : head = lines->next();
    });
  }
  size_ = File::open_to_read(plain_).size();
  index(divide_up(size_ - start_, kPartBytes), options.threads);
}

int64_t Text::for_each_row(size_t part, const std::function<void(std::string_view)>& take) const {
  constexpr int64_t kStep = 1 << 18;
  const File file = File::open_to_read(plain_);
  // The header's line end comes before the first part.
  const int64_t first = start_ + static_cast<int64_t>(part) * kPartBytes - 1;
  const int64_t last = std::min(first + kPartBytes, size_ - 1);
  thread_local std::string text;
  text.clear();
  int64_t offset = first;  // of text[0]
  size_t begin = 0;
  // The place of the next line end, or the text's size at the file's end.
  const auto end_of_line = [&] {
    for (size_t from = begin;;) {
      const size_t end = text.find('\n', from);
      const int64_t more = std::min(kStep, size_ - offset - std::ssize(text));
      if (end != text.npos || more == 0) return std::min(end, text.size());
      offset += static_cast<int64_t>(begin);
      text.erase(0, std::exchange(begin, 0));
      from = text.size();
      if (from > kLongestRow) refuse_long_line(path_);
      text.resize(from + more);
      file.read(offset + static_cast<int64_t>(from),
                std::as_writable_bytes(std::span(text).subspan(from)));
    }
  };
  int64_t lines = 0;
  for (size_t end = end_of_line(); offset + static_cast<int64_t>(end) < last; ++lines) {
    begin = end + 1;
    end = end_of_line();
    const std::string_view line = std::string_view(text).substr(begin, end - begin);
    try {
      if (!is_passed_over(line, layout_.separator)) take(line);
    } catch (const Fault& fault) {
      const std::string cause = fault.what();
      for (size_t earlier = 0; earlier < part; ++earlier)
        lines += for_each_row(earlier, [](std::string_view) {});
      throw UserError("{}: line {}: {}", path_.string(), layout_.header_line + lines + 1, cause);
    }
  }
  return lines;
}

void Text::index(size_t parts, int threads) {
  std::vector<Strings> labels(parts);
  first_rows_.resize(parts + 1);
  parallel_for(parts, threads, [&](size_t part, int) {
    std::vector<std::string> own;
    for_each_row(part, [&](std::string_view line) {
      own.clear();
      read_labels(line, layout_, own);
      for (const std::string& label : own) labels[part].push_back(to_utf8(label));
      ++first_rows_[part + 1];
    });
  });
  for (size_t part = 0; part < parts; ++part) first_rows_[part + 1] += first_rows_[part];
  for (size_t field = 0; field < layout_.fields_to_last_label; ++field) {
    if (layout_.is_label[field] == 0) continue;
    labels_.columns.push_back(
        {layout_.headings[field], std::make_shared<Column>(Column::of_text({}))});
  }
  for (Strings& part : labels) {
    for (size_t i = 0; i < part.size(); ++i) {
      labels_.columns[i % labels_.columns.size()].column->text.push_back(part[i]);
    }
    part = {};
  }
}

void Text::scan(size_t part, Range wanted,
                const std::function<void(int64_t, std::span<const Value>)>& take) const {
  const Range rows = rows_of(part);
  if (rows.empty() || rows.end <= wanted.begin || rows.begin >= wanted.end) return;
  std::vector<Value> values;
  int64_t row = rows.begin;
  for_each_row(part, [&](std::string_view line) {
    if (row >= rows.end) refuse_change(path_);
    if (row >= wanted.begin && row < wanted.end) {
      read_values(line, layout_, values);
      take(row, values);
    }
    ++row;
  });
  if (row != rows.end) refuse_change(path_);
}

}  // namespace scpipe::dense
