#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>

#include "core/communicator.hpp"
#include "kernels/backend/cuda/runtime.hpp"

namespace scpipe::cuda {

// Reduces GPU buffers over the ranks: through NCCL, or else through the host and MPI, which gives
// the same bits. All ranks take the same way.
class Collectives {
 public:
  // Collective. `wanted` is auto, nccl or mpi. NCCL goes on connecting in the background.
  Collectives(Communicator& ranks, const cudaDeviceProp& gpu, std::string wanted);
  ~Collectives();

  bool uses_nccl() const { return nccl_ != nullptr; }
  const std::string& why_mpi() const { return why_mpi_; }
  // How many ranks use this rank's GPU.
  int sharers() const { return sharers_; }

  // Collective. Waits for NCCL and tries it, the first time.
  void await_connection();
  void all_reduce(int64_t* words, size_t count, Communicator::Reduction how);

 private:
  struct Nccl;

  // On a thread that can be left behind, since NCCL waits for ever for a rank that has failed.
  void start(std::function<void(Nccl&)> work);
  // Collective. Whether that work has succeeded on every rank.
  bool await(const char* what);
  // Collective. Gives NCCL up if any rank has a fault, and returns whether none has.
  bool all_succeeded(std::string fault);

  Communicator& ranks_;
  std::string wanted_, why_mpi_;
  Stream stream_;
  int sharers_ = 0;
  std::shared_ptr<Nccl> nccl_;
  std::future<std::string> fault_;  // of the work that was started
};

}  // namespace scpipe::cuda
