#pragma once

#include <dlfcn.h>
#include <doctest/doctest.h>

#include "kernels/backend/backend_choice.hpp"

namespace scpipe::testing {

// Asks the driver and not scpipe, so that a broken CUDA back end fails and is not skipped.
inline bool gpu_answers() noexcept {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto start =
      driver ? reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit")) : nullptr;
  return built_with_cuda() && start != nullptr && start(0) == 0;
}

inline void on_backend(const char* name, void (*test)(Backend&)) {
  Communicator alone;
  const auto backend = BackendChoice(name, alone).open(2);
  REQUIRE(backend->name() == name);
  test(*backend);
}

}  // namespace scpipe::testing

// One test body, with `backend` in scope, as a case for the CPU and one for the GPU.
// doctest may name a case after its line, which these two share, so each has a namespace.
#define TEST_ON_BOTH_BACKENDS(function, title)                            \
  void function(Backend& backend);                                        \
  namespace function##_on_cpu {                                           \
    TEST_CASE(title " [cpu]") {                                           \
      testing::on_backend("cpu", function);                               \
    }                                                                     \
  }                                                                       \
  namespace function##_on_cuda {                                          \
    TEST_CASE(title " [cuda]" * doctest::skip(!testing::gpu_answers())) { \
      testing::on_backend("cuda", function);                              \
    }                                                                     \
  }                                                                       \
  void function(Backend& backend)
