#include "kernels/backend/exact_sums.hpp"

#include "core/error.hpp"

namespace scpipe {

ExactSums::ExactSums(Backend& backend, size_t count)
    : backend_(&backend),
      memory_(backend.memory(), bytes_for(count)),
      sums_{memory_.as<int64_t>(), count} {
  backend.fill(memory_.data(), 0, memory_.size());
}

std::vector<double> ExactSums::reduce() {
  backend_->all_reduce(sums_.words, sums_.word_count(), Communicator::Reduction::sum);
  if (static_cast<uint64_t>(backend_->download(sums_.guard(), 1)[0]) >= fixed_point::kGuardLimit) {
    throw UserError(
        "the values are too large to sum (their squares reach 10^20); check that the "
        "input holds counts, and that log1p comes before the stages that need it");
  }
  return backend_->values(sums_);
}

}  // namespace scpipe
