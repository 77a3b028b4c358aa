#include "core/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "core/huge_pages.hpp"

namespace scpipe {
namespace {

constexpr int64_t kMappedPage = 2 << 20;

// Whether it is large, and on a file system that caches huge pages and writes in place.
bool is_worth_mapping(int descriptor, int64_t size) {
  struct statfs status {};
  return size >= 2 * kMappedPage && fstatfs(descriptor, &status) == 0 &&
         (status.f_type == EXT4_SUPER_MAGIC || status.f_type == XFS_SUPER_MAGIC);
}

}  // namespace

void fail_to_write(const std::string& shown, int code) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw SystemError("can't write {}: {}{}", shown, errno_text(code),
                    full ? "; free some space, or choose another folder" : "");
}

void sync_to_disk(const std::filesystem::path& path, const std::string& shown) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int failure = descriptor < 0 || fsync(descriptor) != 0 ? errno : 0;
  if (descriptor >= 0) ::close(descriptor);
  // Some file systems have no such call, and a folder may allow writing but not reading.
  if (failure != 0 && failure != EINVAL && failure != EACCES) fail_to_write(shown, failure);
}

File File::open_to_read(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    throw UserError("can't read {}: {}; check its path and permissions", path.string(),
                    errno_text(errno));
  }
  return {descriptor, path.string()};
}

File File::open_to_write(const std::filesystem::path& path, std::string shown) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) fail_to_write(shown, errno);
  return {descriptor, std::move(shown)};
}

File File::scratch(const std::filesystem::path& folder) {
  int descriptor = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) {  // not every file system has O_TMPFILE
    std::string name = folder / "scpipe-XXXXXX";
    descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) {
      throw UserError(
          "can't make a scratch file in {}: {}; set resources.scratch to a folder that "
          "can be written",
          folder.string(), errno_text(errno));
    }
    unlink(name.c_str());
  }
  return {descriptor, fmt::format("a scratch file in {} (resources.scratch)", folder.string())};
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), shown_(std::move(other.shown_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(shown_, other.shown_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_to_write(shown_, errno);
}

int64_t File::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) {
    throw UserError("can't read {}: {}", shown_, errno_text(errno));
  }
  return status.st_size;
}

void File::read(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw UserError("can't read {}: {}", shown_, errno_text(errno));
    if (count == 0) {
      throw UserError("{} is truncated: it ends before byte {}; copy or download it again", shown_,
                      offset + bytes.size());
    }
    offset += count;
    bytes = bytes.subspan(count);
  }
}

bool File::has_at(int64_t offset, std::string_view signature) const {
  if (offset + static_cast<int64_t>(signature.size()) > size()) return false;
  std::string found(signature.size(), '\0');
  read(offset, std::as_writable_bytes(std::span(found)));
  return found == signature;
}

void File::write(int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write(shown_, errno);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::allocate(int64_t offset, int64_t size) const {
  // The writes report a full disk.
  if (is_worth_mapping(descriptor_, size)) fallocate(descriptor_, 0, offset, size);
}

void File::write_mapped(int64_t offset, std::span<const std::byte> bytes) const {
  if (!is_worth_mapping(descriptor_, std::ssize(bytes))) return write(offset, bytes);
  while (!bytes.empty()) {
    const auto piece =
        bytes.first(std::min<size_t>(bytes.size(), kMappedPage - offset % kMappedPage));
    void* page = piece.size() < kMappedPage
                     ? MAP_FAILED
                     : mmap(nullptr, kMappedPage, PROT_WRITE, MAP_SHARED, descriptor_, offset);
    if (page != MAP_FAILED) madvise(page, kMappedPage, MADV_HUGEPAGE);
    // A fault that the copy met would be a signal, and here is an error code.
    const bool is_ready = page != MAP_FAILED && madvise(page, kMappedPage, kPopulateToWrite) == 0;
    if (is_ready) std::memcpy(page, piece.data(), piece.size());
    if (page != MAP_FAILED) munmap(page, kMappedPage);
    if (!is_ready) write(offset, piece);
    offset += std::ssize(piece);
    bytes = bytes.subspan(piece.size());
  }
}

int64_t Spool::append(std::span<const std::byte> bytes) {
  const int64_t offset = reserve(bytes.size());
  file_.write(offset, bytes);
  return offset;
}

}  // namespace scpipe
