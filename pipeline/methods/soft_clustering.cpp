#include "pipeline/methods/soft_clustering.hpp"

#include "core/error.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe::harmony {

float largest_size(std::span<const float> coordinates, const Analysis& analysis,
                   const std::string& stage) {
  const float largest = largest_magnitude(coordinates, analysis.threads, analysis.ranks);
  if (!(largest < 1e15)) {
    throw UserError("{}: the coordinates hold {}; choose another basis", stage, largest);
  }
  return largest;
}

}  // namespace scpipe::harmony
