#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <span>

namespace scpipe {

// The SystemError for an errno value, with the remedy where the disk is full.
[[noreturn]] void fail_to_write(const std::string& shown, int code);

// Waits until the disk has a file's content, or a folder's list of names.
void sync_to_disk(const std::filesystem::path& path, const std::string& shown);

// An open file, read and written at explicit offsets from any number of threads. Failing to open or
// read an input is a UserError, and failing to write a SystemError; both name the file.
class File {
 public:
  static File open_to_read(const std::filesystem::path& path);
  // An existing file. `shown` is its name in messages.
  static File open_to_write(const std::filesystem::path& path, std::string shown);
  // A file without a name in `folder`, which the system removes however the process ends.
  static File scratch(const std::filesystem::path& folder);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  int descriptor() const { return descriptor_; }
  int64_t size() const;
  // Fills all of `bytes`; a file that ends sooner is reported as truncated.
  void read(int64_t offset, std::span<std::byte> bytes) const;
  bool has_at(int64_t offset, std::string_view signature) const;
  void write(int64_t offset, std::span<const std::byte> bytes) const;
  // These two make large writes to a local disk quicker. One sets room aside. The other is write()
  // within the file's length, for threads that would otherwise queue for the file's lock.
  void allocate(int64_t offset, int64_t size) const;
  void write_mapped(int64_t offset, std::span<const std::byte> bytes) const;
  // Reports the write errors that network file systems hold back until now.
  void close();

 private:
  File(int descriptor, std::string shown) : descriptor_(descriptor), shown_(std::move(shown)) {}

  int descriptor_;
  std::string shown_;
};

// A scratch file that threads append to.
class Spool {
 public:
  explicit Spool(const std::filesystem::path& folder) : file_(File::scratch(folder)) {}

  // Claims room, and returns its offset.
  int64_t reserve(size_t bytes) { return end_.fetch_add(static_cast<int64_t>(bytes)); }
  int64_t append(std::span<const std::byte> bytes);
  const File& file() const { return file_; }

 private:
  File file_;
  std::atomic<int64_t> end_ = 0;
};

}  // namespace scpipe
