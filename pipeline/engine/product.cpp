#include "pipeline/engine/product.hpp"

#include <array>

namespace scpipe {

std::string Product::key() const {
  constexpr std::array kParts{"obs", "obs", "obs", "var", "var", "obsm", "varm", "obsp"};
  if (kind >= Kind::uns) return "uns/" + uns;
  return kParts.at(static_cast<size_t>(kind)) + ("/" + name);
}

}  // namespace scpipe
