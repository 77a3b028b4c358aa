#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/block_builder.hpp"
#include "kernels/backend/backend.hpp"
#include "pipeline/input/input.hpp"

namespace scpipe {

// What one thread needs to bring a block to the back end and work on it.
struct Worker {
  explicit Worker(Backend& backend);

  std::unique_ptr<Lane> lane;
  std::unique_ptr<BlockReader> reader;  // made on first use
  int reader_source = 0;
  BlockBuilder builder;
  Buffer transfer;  // on the host
  Buffer staged;    // on the GPU
  Buffer narrowed;  // in the back end's memory; also for a squeezed block
  // Holds the block of the next source, where a pass reads several.
  std::unique_ptr<Worker> helper;
};

// A fixed number of workers that all passes share, so that a pass in the background adds neither
// busy threads nor memory.
class Workers {
 public:
  Workers(Backend& backend, int count) : backend_(backend), count_(count) {}

  int count() const { return count_; }
  // Frees one worker's memory for good, once it is idle.
  void retire_one();
  // Calls task(index, worker) for each index below `tasks`, on at most `most_threads` threads.
  void run(size_t tasks, int most_threads, const std::function<void(size_t, Worker&)>& task);

 private:
  class Loan;

  Backend& backend_;
  std::atomic<int> count_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Worker>> idle_;
  int lent_ = 0;
};

}  // namespace scpipe
