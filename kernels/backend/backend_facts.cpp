#include "kernels/backend/backend_facts.hpp"

#include "kernels/backend/cuda/cuda_backend.hpp"

extern "C" char* openblas_get_config();

namespace scpipe {

#ifndef SCPIPE_WITH_CUDA
GpuFacts examine_gpu(int node_rank) {
  return {.obstacle = wake_gpu(node_rank)};
}

std::vector<std::string> cuda_libraries() {
  return {};
}
#endif

std::string blas_library() {
  const std::string config = openblas_get_config();  // its name, its version, and build options
  return config.substr(0, config.find(' ', config.find(' ') + 1));
}

}  // namespace scpipe
