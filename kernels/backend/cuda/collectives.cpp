#include "kernels/backend/cuda/collectives.hpp"

#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/long_wait.hpp"
#include "kernels/backend/backend_choice.hpp"
#include "kernels/backend/cuda/shared_library.hpp"

namespace scpipe::cuda {
namespace {

GpuSeat my_seat(const cudaDeviceProp& gpu) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const char* chosen = std::getenv("NCCL_HOSTID");
  GpuSeat seat{.host = std::hash<std::string_view>()(chosen != nullptr ? chosen : host.data()),
               .slot = {gpu.pciDomainID, gpu.pciBusID, gpu.pciDeviceID},
               .is_slice = std::string_view(gpu.name).find(" MIG ") != std::string_view::npos};
  std::memcpy(seat.identity.data(), &gpu.uuid, sizeof(gpu.uuid));
  return seat;
}

// The message of what `work` throws, or nothing.
std::string fault_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

}  // namespace

struct Collectives::Nccl {
  ~Nccl() {
    try_to_use_device();
    if (communicator != nullptr) abort(communicator);  // unlike destroying, never waits for peers
  }

  void check(ncclResult_t status) const {
    if (status == ncclSuccess || status == ncclInProgress) return;
    throw SystemError("NCCL failed: {}; NCCL_DEBUG=WARN shows why", describe(status));
  }

  void reduce(int64_t* words, size_t count, ncclRedOp_t operation, int rank) {
    check(all_reduce(words, words, count, ncclInt64, operation, communicator, stream));
    // Waiting on the stream alone would hang for ever if a link failed.
    LongWait waited(rank, "the other GPUs' parts of a sum, through NCCL");
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {
      if (is_given_up) throw SystemError("NCCL was given up");
      ncclResult_t status = ncclSuccess;
      check(poll(communicator, &status));
      check(status);
      waited.go_on();
      std::this_thread::yield();
    }
    stream.wait();
  }

  SharedLibrary library{"nccl", NCCL_MAJOR};
  SCPIPE_IMPORT(make_id, ncclGetUniqueId);
  SCPIPE_IMPORT(connect, ncclCommInitRank);
  SCPIPE_IMPORT(abort, ncclCommAbort);
  SCPIPE_IMPORT(all_reduce, ncclAllReduce);
  SCPIPE_IMPORT(poll, ncclCommGetAsyncError);
  SCPIPE_IMPORT(describe, ncclGetErrorString);
  ncclComm_t communicator = nullptr;
  Stream stream;
  std::shared_ptr<int64_t> trial;  // on the GPU
  std::atomic<bool> is_given_up = false;
};

Collectives::Collectives(Communicator& ranks, const cudaDeviceProp& gpu, std::string wanted)
    : ranks_(ranks), wanted_(std::move(wanted)) {
  const GpuSeat mine = my_seat(gpu);
  const std::vector<GpuSeat> seats = ranks.all_gather(std::vector{mine});
  for (const GpuSeat& seat : seats) sharers_ += seat.identity == mine.identity ? 1 : 0;
  if (ranks.size() == 1) return;
  why_mpi_ = wanted_ == "mpi" ? "resources.reductions says so" : why_not_nccl(seats);
  if (wanted_ == "nccl" && !why_mpi_.empty()) {
    throw UserError("resources.reductions is nccl, but {}; set it to auto or mpi", why_mpi_);
  }
  if (!why_mpi_.empty()) return;

  ncclUniqueId id{};
  if (!all_succeeded(fault_of([&] {
        nccl_ = std::make_shared<Nccl>();
        if (ranks.is_root()) nccl_->check(nccl_->make_id(&id));
      }))) {
    return;
  }
  ranks.broadcast_bytes(std::as_writable_bytes(std::span(&id, 1)), 0);
  start([id, size = ranks.size(), rank = ranks.rank()](Nccl& nccl) {
    ncclComm_t made = nullptr;
    nccl.check(nccl.connect(&made, size, id, rank));
    nccl.communicator = made;
  });
}

Collectives::~Collectives() = default;

void Collectives::start(std::function<void(Nccl&)> work) {
  std::promise<std::string> fault;
  fault_ = fault.get_future();
  std::thread([nccl = nccl_, work = std::move(work), fault = std::move(fault)]() mutable {
    fault.set_value(fault_of([&] {
      use_device();
      work(*nccl);
    }));
  }).detach();
}

bool Collectives::await(const char* what) {
  constexpr double kMostPatiences = 3;
  std::string fault;
  for (LongWait waited(ranks_.rank(), what);;) {
    if (fault_.valid() &&
        fault_.wait_for(std::chrono::milliseconds(2)) == std::future_status::ready) {
      fault = fault_.get();
    } else if (fault_.valid() && waited.go_on() > kMostPatiences * patience_seconds() &&
               wanted_ == "auto") {
      fault = fmt::format("it has waited too long for {}", what);
    }
    std::array<int64_t, 2> any{fault.empty() ? 0 : 1, fault_.valid() ? 1 : 0};
    ranks_.all_reduce(any, Communicator::Reduction::max);
    if (any[0] != 0 || any[1] == 0) return all_succeeded(fault);
  }
}

bool Collectives::all_succeeded(std::string fault) {
  const auto first = static_cast<int>(ranks_.min(fault.empty() ? ranks_.size() : ranks_.rank()));
  if (first == ranks_.size()) return true;
  ranks_.broadcast(fault, first);
  if (wanted_ == "nccl") {
    throw SystemError(
        "on rank {}, {}. With resources.reductions: auto, the run would go on through MPI", first,
        fault);
  }
  log::warn("reducing through MPI, which gives the same results, since on rank {}: {}", first,
            fault);
  why_mpi_ = "NCCL failed";
  fault_ = {};
  if (nccl_) {
    nccl_->is_given_up = true;
    std::thread([last = std::move(nccl_)] {}).detach();  // aborting may wait for the network
  }
  return false;
}

void Collectives::await_connection() {
  if (!fault_.valid() || !await("NCCL to connect")) return;
  // The links between the GPUs are made only for the first sum.
  start([size = ranks_.size(), rank = ranks_.rank()](Nccl& nccl) {
    int64_t sum = 1;
    int64_t* word = nullptr;
    check(cudaMalloc(&word, sizeof(sum)), "allocate memory");
    nccl.trial.reset(word, cudaFree);
    nccl.stream.start_copy(word, &sum, sizeof(sum));
    nccl.reduce(word, 1, ncclSum, rank);
    nccl.stream.start_copy(&sum, word, sizeof(sum));
    nccl.stream.wait();
    if (sum != size) throw SystemError("NCCL counted {} of {} ranks", sum, size);
  });
  await("NCCL's first sum");
}

void Collectives::all_reduce(int64_t* words, size_t count, Communicator::Reduction how) {
  if (ranks_.size() == 1) return;
  use_device();
  await_connection();
  if (nccl_) {
    const ncclRedOp_t extreme = how == Communicator::Reduction::min ? ncclMin : ncclMax;
    return nccl_->reduce(words, count, how == Communicator::Reduction::sum ? ncclSum : extreme,
                         ranks_.rank());
  }
  constexpr size_t kPiece = size_t{1} << 20;
  std::vector<int64_t> on_host;
  for (size_t first = 0; first < count; first += kPiece) {
    on_host.resize(std::min(kPiece, count - first));
    stream_.start_copy(on_host.data(), words + first, on_host.size() * sizeof(int64_t));
    stream_.wait();
    ranks_.all_reduce(on_host, how);
    stream_.start_copy(words + first, on_host.data(), on_host.size() * sizeof(int64_t));
    stream_.wait();
  }
}

}  // namespace scpipe::cuda
