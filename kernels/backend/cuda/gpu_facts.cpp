#include <cublas_v2.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#include "core/error.hpp"
#include "kernels/backend/backend_choice.hpp"
#include "kernels/backend/cuda/cuda_backend.hpp"
#include "kernels/backend/cuda/runtime.hpp"
#include "kernels/backend/cuda/shared_library.hpp"

namespace scpipe {
namespace {

std::string cuda_version(int number) {
  return fmt::format("CUDA {}.{}", number / 1000, number % 1000 / 10);
}

// Why it can't be loaded, or nothing.
std::string try_loading(const std::string& name, int major_version) {
  try {
    const cuda::SharedLibrary library(name, major_version);
  } catch (const SystemError& error) {
    return error.what();
  }
  return {};
}

}  // namespace

GpuFacts examine_gpu(int node_rank) {
  configure_cuda();
  GpuFacts gpu{.obstacle = wake_gpu(node_rank)};
  if (!gpu.obstacle.empty()) return gpu;

  constexpr const char* kDoing = "ask about the GPU";
  cudaDeviceProp properties{};
  size_t free_bytes = 0, total_bytes = 0;
  int driver = 0;
  cuda::check(cudaGetDeviceCount(&gpu.visible), kDoing);
  cuda::check(cudaGetDevice(&gpu.number), kDoing);
  cuda::check(cudaGetDeviceProperties(&properties, gpu.number), kDoing);
  cuda::check(cudaMemGetInfo(&free_bytes, &total_bytes), kDoing);
  cuda::check(cudaDriverGetVersion(&driver), kDoing);
  gpu.name = properties.name;
  gpu.identity.assign(properties.uuid.bytes, sizeof(properties.uuid.bytes));
  gpu.free_bytes = static_cast<int64_t>(free_bytes);
  gpu.total_bytes = static_cast<int64_t>(total_bytes);
  gpu.driver = cuda_version(driver);
  gpu.missing_libraries = {try_loading("cublas", CUBLAS_VER_MAJOR),
                           try_loading("cusolver", CUSOLVER_VER_MAJOR),
                           try_loading("cusparse", CUSPARSE_VER_MAJOR)};
  std::erase(gpu.missing_libraries, "");
  gpu.missing_nccl = try_loading("nccl", NCCL_MAJOR);
  return gpu;
}

std::vector<std::string> cuda_libraries() {
  return {cuda_version(CUDART_VERSION),
          fmt::format("cuBLAS {}.{}", CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR),
          fmt::format("cuSOLVER {}.{}", CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR),
          fmt::format("cuSPARSE {}.{}", CUSPARSE_VER_MAJOR, CUSPARSE_VER_MINOR),
          fmt::format("NCCL {}.{}.{}", NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH)};
}

}  // namespace scpipe
