#pragma once

#include <memory>

#include "kernels/backend/backend.hpp"

namespace scpipe {

std::unique_ptr<Backend> make_cpu_backend(Communicator& ranks, int threads);

}  // namespace scpipe
