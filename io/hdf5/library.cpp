#include "io/hdf5/library.hpp"

#include <chrono>
#include <string>
#include <thread>

namespace scpipe::hdf5 {

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  // Most turns are shorter than it takes to wake a thread.
  constexpr auto kShortTurn = std::chrono::microseconds(100);
  std::unique_lock guard(mutex, std::try_to_lock);
  if (!guard) {
    const auto end = std::chrono::steady_clock::now() + kShortTurn;
    while (!guard.try_lock() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    if (!guard) guard.lock();
  }
  // Thread-safe builds keep this setting for each thread.
  thread_local const herr_t silenced =
      (H5dont_atexit(), H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr));
  static_cast<void>(silenced);
  return guard;
}

void fail(std::string_view doing) {
  const auto guard = lock();
  std::string cause;
  const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, &cause);
  H5Eclear2(H5E_DEFAULT);
  throw Failure("can't " + std::string(doing) + (cause.empty() ? "" : " (" + cause + ")"));
}

Handle::~Handle() {
  if (!is_open()) return;
  const auto guard = lock();
  H5Idec_ref(id_);
}

void Handle::close() {
  const auto guard = lock();
  if (is_open()) checked(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), "finish writing");
}

}  // namespace scpipe::hdf5
