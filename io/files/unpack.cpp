#include "io/files/unpack.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "core/context.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/lists.hpp"
#include "core/log.hpp"
#include "io/files/text_stream.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;
using Archive = std::unique_ptr<archive, int (*)(archive*)>;

// Dense tables of mostly zeros shrink most, by up to about 200 times.
constexpr int64_t kLargestUnpackingRatio = 400, kHarmlessUnpackedBytes = 64 << 20;
// What a member counts for at least, as it takes a block and an inode.
constexpr int64_t kMemberBytes = 4096;
constexpr int kDeepestArchive = 2;

int64_t most_unpacked_bytes(const fs::path& file) {
  return kHarmlessUnpackedBytes + kLargestUnpackingRatio * File::open_to_read(file).size();
}

[[noreturn]] void refuse_inflation(const fs::path& file) {
  throw UserError(
      "{} inflates to over {} times its size, as no counts do; if you trust it, unpack it yourself",
      file.string(), kLargestUnpackingRatio);
}

// Null if it is none.
Archive open_archive(const fs::path& file) {
  Archive reader(archive_read_new(), archive_read_free);
  if (!reader) throw std::bad_alloc();
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip(reader.get());
  if (archive_read_open_filename(reader.get(), file.c_str(), 1 << 16) != ARCHIVE_OK) reader.reset();
  return reader;
}

class Extraction {
 public:
  Extraction(const fs::path& file, const fs::path& folder)
      : file_(file), folder_(folder), reader_(open_archive(file)) {
    fs::create_directory(folder);
    allowed_ = most_unpacked_bytes(file);
    free_ = static_cast<int64_t>(fs::space(folder).available);
  }

  void run() {
    if (!reader_) throw UserError("can't read {} again", file_.string());
    archive_entry* entry = nullptr;
    for (int status = 0;
         (status = archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF;) {
      if (status < ARCHIVE_WARN) fail();
      Context::current().throw_if_stopped();
      const char* utf8 = archive_entry_pathname_utf8(entry);
      const fs::path target = inside(utf8 != nullptr ? utf8 : archive_entry_pathname(entry));
      const int64_t declared = std::max<int64_t>(archive_entry_size(entry), 0);
      claim(kMemberBytes);
      claim(declared);
      const char* twin = archive_entry_hardlink(entry);
      if (archive_entry_filetype(entry) == AE_IFLNK) {
        log::warn("{}: the link {} is not followed; pack the files themselves, as `tar -h` does",
                  file_.string(), target.lexically_relative(folder_).string());
      }
      if (twin == nullptr && archive_entry_filetype(entry) != AE_IFREG) continue;
      std::error_code error;
      fs::create_directories(target.parent_path(), error);
      if (!error && twin != nullptr) fs::create_hard_link(inside(twin), target, error);
      if (error) fail_at(target, error.value());
      if (twin == nullptr) copy_to(target, declared);
    }
  }

 private:
  [[noreturn]] void fail() const {
    const char* cause = archive_error_string(reader_.get());
    throw UserError("{} is truncated or damaged: {}; copy or download it again", file_.string(),
                    cause != nullptr ? cause : "it can't be unpacked");
  }

  [[noreturn]] void fail_at(const fs::path& target, int code) const {
    if (code == ENOSPC || code == EDQUOT || code == EFBIG) fail_to_write(target.string(), code);
    throw UserError("{}: can't unpack {}: {}; pack it anew", file_.string(),
                    target.lexically_relative(folder_).string(), errno_text(code));
  }

  // No link is ever made, so a path without these parts stays inside.
  fs::path inside(const char* name) const {
    const fs::path path = name != nullptr ? name : "";
    if (path.empty() || path.is_absolute() || contains(path, "..")) {
      throw UserError(
          "{} has a member named '{}', which leads out of it; pack it anew from within "
          "its folder",
          file_.string(), path.string());
    }
    return folder_ / path;
  }

  void claim(int64_t bytes) {
    if (bytes > allowed_ - claimed_) refuse_inflation(file_);
    claimed_ += bytes;
    if (claimed_ > free_) {
      throw UserError(
          "{} doesn't fit the {} that are free in scratch; set resources.scratch or "
          "TMPDIR to a larger disk, or unpack it yourself",
          file_.string(), as_size(static_cast<double>(free_)));
    }
  }

  void copy_to(const fs::path& target, int64_t declared) {
    std::ofstream out(target, std::ios::binary);
    std::vector<char> piece(1 << 16);
    for (la_ssize_t size = 0;
         out && (size = archive_read_data(reader_.get(), piece.data(), piece.size())) != 0;) {
      if (size < 0) fail();
      Context::current().throw_if_stopped();
      claim(std::max<int64_t>(size - declared, 0));
      declared = std::max<int64_t>(declared - size, 0);
      out.write(piece.data(), size);
    }
    if (out) out.close();
    if (!out) fail_at(target, errno);
  }

  fs::path file_, folder_;
  Archive reader_;
  int64_t allowed_ = 0, free_ = 0, claimed_ = 0;
};

}  // namespace

fs::path unpacked_copy(const fs::path& file, const fs::path& scratch,
                       const std::function<void(const fs::path&)>& make) {
  Context& context = Context::current();
  std::unique_lock lock(context.leftovers.mutex);
  Context::Unpacked& copy = context.unpacked[fs::absolute(file).lexically_normal()];
  lock.unlock();
  const std::lock_guard alone(copy.mutex);
  if (!copy.folder) {
    lock.lock();
    std::string name = scratch / "scpipe-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw UserError(
          "can't unpack {} in {}: {}; set resources.scratch to a folder that can be "
          "written",
          file.string(), scratch.string(), errno_text(errno));
    }
    auto folder = std::make_unique<TemporaryPath>(name);
    lock.unlock();
    make(folder->path() / file.filename());
    copy.folder = std::move(folder);
  }
  return copy.folder->path() / file.filename();
}

fs::path rewritten_copy(const fs::path& file, const fs::path& scratch,
                        const std::function<std::string_view()>& next) {
  return unpacked_copy(file, scratch, [&](const fs::path& to) {
    int64_t allowed = most_unpacked_bytes(file);
    std::ofstream out(to, std::ios::binary);
    for (std::string_view piece; out && !(piece = next()).empty(); out << piece) {
      Context::current().throw_if_stopped();
      allowed -= std::ssize(piece);
      if (allowed < 0) refuse_inflation(file);
    }
    if (out) out.close();
    if (!out) fail_to_write(to.string() + " (resources.scratch)", errno);
  });
}

fs::path inflated_copy(const fs::path& file, const fs::path& scratch) {
  TextStream stream(file);
  return rewritten_copy(file, scratch, [&] { return stream.next(); });
}

bool is_archive(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return false;
  const File start = File::open_to_read(file);
  if (start.has_at(0, "PK\3\4")) return true;
  if (!start.has_at(0, "\x1f\x8b") && !start.has_at(257, "ustar")) return false;
  const Archive reader = open_archive(file);
  archive_entry* entry = nullptr;
  return reader && archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;
}

fs::path archive_around(const fs::path& path) {
  std::error_code ignored;
  fs::path there = path;
  while (there.has_relative_path() && !fs::exists(there, ignored)) there = there.parent_path();
  return is_archive(there) ? there : fs::path();
}

fs::path through_archives(const fs::path& path, const fs::path& scratch) {
  fs::path real = path;
  for (int depth = 0;; ++depth) {
    const fs::path file = archive_around(real);
    if (file.empty()) return real;
    if (depth == kDeepestArchive) {
      throw UserError("{} is an archive within {} others; unpack the outer one", path.string(),
                      depth);
    }
    const fs::path member = real.lexically_relative(file);
    real = unpacked_copy(file, scratch, [&](const fs::path& to) { Extraction(file, to).run(); });
    if (member != ".") real /= member;
  }
}

}  // namespace scpipe
