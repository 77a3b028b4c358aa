#include "kernels/backend/backend_choice.hpp"

#include <cstdlib>
#include <fstream>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"
#include "kernels/backend/cuda/cuda_backend.hpp"

extern "C" char* openblas_get_config();

namespace scpipe {

bool has_gpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr) return *visible != '\0' && *visible != '-' && *visible != 'N';
  return std::ifstream("/dev/nvidiactl").is_open();
}

BackendChoice::BackendChoice(std::string wanted, Communicator& ranks)
    : wanted_(std::move(wanted)), ranks_(ranks) {
  if (wanted_ == "cpu") return;
  configure_cuda();
  obstacle_ = std::async(std::launch::async, wake_gpu, ranks.node_rank());
}

std::unique_ptr<Backend> BackendChoice::open(int threads, const GpuMethods& methods) {
  const auto on_cpus = [&] {
    if (methods.reductions == "nccl") {
      throw UserError(
          "resources.reductions is nccl, but the run is on CPUs; set it to auto or mpi");
    }
    return make_cpu_backend(ranks_, threads);
  };
  if (wanted_ == "cpu") return on_cpus();
  std::string obstacle = obstacle_.get();
  const auto first = static_cast<int>(ranks_.min(obstacle.empty() ? ranks_.size() : ranks_.rank()));
  if (first == ranks_.size()) return make_cuda_backend(ranks_, threads, methods);
  const bool any_has_gpu = ranks_.max(obstacle.empty() || has_gpu() ? 1 : 0) != 0;

  ranks_.broadcast(obstacle, first);
  if (first > 0) obstacle = fmt::format("on rank {}, {}", first, obstacle);
  if (wanted_ == "cuda") {
    throw UserError(
        "the backend is set to cuda, but {}; run where there is a GPU, or set it to cpu "
        "or auto",
        obstacle);
  }
  log::write(any_has_gpu ? log::Level::warning : log::Level::info, "not using CUDA: " + obstacle);
  return on_cpus();
}

std::string blas_library() {
  const std::string config = openblas_get_config();  // its name, its version, and build options
  return config.substr(0, config.find(' ', config.find(' ') + 1));
}

std::string why_not_nccl(std::span<const GpuSeat> seats) {
  std::set<std::pair<uint64_t, std::array<int, 3>>> cards;
  for (const GpuSeat& seat : seats) {
    if (seat.is_slice) return "a rank has a MIG slice";
    if (!cards.emplace(seat.host, seat.slot).second) return "ranks share a GPU";
  }
  return {};
}

}  // namespace scpipe
