#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "core/leftovers.hpp"
#include "core/log.hpp"
#include "core/memory_meter.hpp"

namespace scpipe {

struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("the run was cancelled") {}
};

// What one run has for itself: its log, its temporary files, its memory, and whether it is to stop.
// The threads that work for it find it as current(), so that runs in one process stay apart.
class Context {
 public:
  // Makes a context the calling thread's while it lives.
  class Scope {
   public:
    explicit Scope(Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Context* outer_;
  };

  // Outside any Scope, one of the thread's own.
  static Context& current();

  // From any thread. The run throws the first cause that it was given, at its next task or step.
  void cancel() { stop(std::make_exception_ptr(Cancelled())); }
  void stop(std::exception_ptr cause);
  void throw_if_stopped() const {
    if (is_stopped_) std::rethrow_exception(cause_);
  }

  const std::shared_ptr<log::Log> log = log::make();
  Leftovers leftovers;
  // What inputs were unpacked into, by their paths. The leftovers' mutex guards the map.
  struct Unpacked {
    std::mutex mutex;
    std::unique_ptr<TemporaryPath> folder;
  };
  std::map<std::filesystem::path, Unpacked> unpacked;
  MemoryMeter host_meter, device_meter;

 private:
  std::once_flag first_cause_;
  std::exception_ptr cause_;
  std::atomic<bool> is_stopped_ = false;
};

// Runs `job` on a thread of its own. Its failure stops the whole run, and need not be waited for.
std::future<void> in_background(std::function<void()> job);

}  // namespace scpipe
