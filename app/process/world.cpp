#include "app/process/world.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include "core/context.hpp"
#include "core/error.hpp"
#include "core/launcher.hpp"
#include "core/log.hpp"
#include "core/mpi_communicator.hpp"
#include "core/stopwatch.hpp"

namespace scpipe {
namespace {

using Alarm = MpiCommunicator::Alarm;
using namespace std::chrono_literals;

// Process-wide by nature: a signal has no context.
std::atomic<int> caught_signal = 0;
std::atomic<MpiCommunicator*> launch = nullptr;
std::mutex ending;  // taken once and never released, so one thread ends the process

Alarm describe_current_exception() {
  try {
    throw;
  } catch (const UserError& error) {
    return {2, error.what()};
  } catch (const std::bad_alloc&) {
    return {1,
            "out of host memory; set resources.host_memory to what this rank may really use, "
            "or run on more hosts"};
  } catch (const std::exception& error) {
    return {1, error.what()};
  } catch (...) {
    return {1, "an unknown error"};
  }
}

// Waits a bounded time, since the sender may be dead.
std::optional<Alarm> await_alarm(MpiCommunicator& ranks, double seconds) {
  for (const Stopwatch waited; waited.seconds() < seconds; std::this_thread::sleep_for(1ms)) {
    if (auto alarm = ranks.poll_alarm()) return alarm;
  }
  return std::nullopt;
}

// Tells rank 0, and returns its answer. Cleaning up comes after that, or else rank 0 might first
// miss the files and report that in place of the cause. But where the launcher is stopping the
// ranks, rank 0 may be dead, and SIGKILL follows within a quarter of a second.
std::optional<Alarm> report_to_root(MpiCommunicator& ranks, const Alarm& alarm) {
  constexpr int kWaits = 100;
  constexpr double kWaitSeconds = 0.05;
  ranks.raise_alarm(0, alarm);
  for (int wait = 0; wait < kWaits; ++wait) {
    if (auto answer = await_alarm(ranks, kWaitSeconds)) return answer;
    if (caught_signal != 0) Context::current().leftovers.remove();
  }
  return std::nullopt;
}

// Rank 0 speaks for all: it logs the first failure that it hears of, and then tells the others to
// go. The launcher stops every rank once one has gone, so rank 0 cleans up before it tells them.
[[noreturn]] void end_run(Alarm alarm, bool heard_from_peer) {
  ending.lock();
  MpiCommunicator* ranks = launch;
  try {
    if (ranks == nullptr || ranks->is_root()) {
      log::write(log::Level::error, alarm.message);
      Context::current().leftovers.remove();
      for (int peer = 1; ranks != nullptr && peer < ranks->size(); ++peer) {
        ranks->raise_alarm(peer, {alarm.status, ""});
      }
    } else if (!heard_from_peer) {
      if (const auto answer = report_to_root(*ranks, alarm)) {
        alarm.status = answer->status;
      } else if (caught_signal == 0) {
        log::write(log::Level::error, alarm.message);
      }
    }
  } catch (const std::exception&) {
    // MPI itself is broken; exiting makes the launcher stop the rest.
  }
  Context::current().leftovers.remove();
  _exit(alarm.status);
}

// Ends the run on a signal, or another thread's or rank's failure, whatever the main thread is
// doing.
class Watchdog {
 public:
  Watchdog() : thread_(in_background([this] { watch(); })) {}
  ~Watchdog() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    thread_.wait();
  }

 private:
  void watch() {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, 20ms, [&] { return stopping_; })) {
      try {
        Context::current().throw_if_stopped();
      } catch (...) {
        end_run(describe_current_exception(), false);
      }
      MpiCommunicator* ranks = launch;
      if (ranks != nullptr) {
        std::unique_lock unless_ending(ending);
        if (const auto alarm = ranks->poll_alarm()) {
          unless_ending.unlock();
          end_run(*alarm, true);
        }
      }
      if (const int signal = caught_signal) {
        const char* name = signal == SIGINT ? "SIGINT" : (signal == SIGHUP ? "SIGHUP" : "SIGTERM");
        const char* why = ranks != nullptr && signal == SIGTERM
                              ? ", which the launcher also sends when another rank was killed"
                              : "";
        end_run({1, fmt::format("stopped by {}{}", name, why)}, false);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::future<void> thread_;
};

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(signal, nullptr, &before);
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
  action.sa_handler = SIG_IGN;  // a file size limit then fails the write, which can be reported
  sigaction(SIGXFSZ, &action, nullptr);
}

// Ranks that can't see each other can't agree on who speaks, so the launcher's numbers decide.
std::unique_ptr<MpiCommunicator> join_peers() {
  try {
    return MpiCommunicator::start();
  } catch (const UserError& error) {
    const std::optional<Launcher> launcher = find_launcher();
    if (!launcher) throw;
    if (launcher->rank > 0) {
      std::this_thread::sleep_for(1s);  // a launcher may stop rank 0 once another has gone
      _exit(2);
    }
    throw UserError("{}. {}", error.what(), launch_advice(*launcher, own_mpi()));
  }
}

}  // namespace

int run_on_all_ranks(const std::function<void(Communicator&)>& job) {
  catch_signals();
  // Never destroyed, since threads may go on reading what nobody asked for.
  static auto* const context = new Context;
  const Context::Scope scope(*context);
  context->leftovers.defers = true;
  Communicator alone;
  std::unique_ptr<MpiCommunicator> mpi;
  std::optional<Watchdog> watchdog;
  try {
    if (launched_with_peers()) {
      mpi = join_peers();
      launch = mpi.get();
      log::set_rank(mpi->rank());
    }
    Communicator& ranks = mpi ? *mpi : alone;
    watchdog.emplace();
    job(ranks);
    ranks.barrier();
    watchdog.reset();
    launch = nullptr;
    if (mpi) mpi->finish();
  } catch (...) {
    end_run(describe_current_exception(), false);
  }
  Context::current().leftovers.remove();
  return 0;
}

}  // namespace scpipe
