#include "pipeline/machine/version.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/versions.hpp"
#include "io/versions.hpp"
#include "kernels/backend/backend_facts.hpp"

namespace scpipe {

std::string version_text() {
  const std::vector<std::string> cuda = cuda_libraries();
  const std::string gpu_line =
      cuda.empty() ? "" : fmt::format("GPU:        {}\n", fmt::join(cuda, ", "));
  return fmt::format(
      "scpipe {}\n"
      "back ends:  {}\n"
      "{}"
      "files:      {}\n"
      "others:     {}, {}",
      SCPIPE_VERSION, cuda.empty() ? "cpu (built without CUDA)" : "cpu, cuda", gpu_line,
      fmt::join(io_libraries(), ", "), blas_library(), fmt::join(core_libraries(), ", "));
}

}  // namespace scpipe
