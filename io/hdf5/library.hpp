#pragma once

#include <hdf5.h>

#include <mutex>
#include <string_view>
#include <utility>

#include "io/tree/node.hpp"

namespace scpipe::hdf5 {

// HDF5 is not thread-safe: hold this around every call, and only briefly, since reading and writing
// go on at the same time.
std::unique_lock<std::recursive_mutex> lock();

using tree::Failure;
using tree::report_damage;

// Throws the innermost cause that HDF5 gives.
[[noreturn]] void fail(std::string_view doing);

// Passes on an id, status or size unless it is negative.
template <typename Result>
Result checked(Result result, std::string_view doing) {
  if (result < 0) fail(doing);
  return result;
}

// Owns an id of any kind.
class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, std::string_view doing) : id_(checked(id, doing)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }
  bool is_open() const { return id_ >= 0; }
  // Unlike the destructor, reports a failure, as that of a file's last writes.
  void close();

 private:
  hid_t id_ = H5I_INVALID_HID;
};

}  // namespace scpipe::hdf5
