#pragma once

#include <string>
#include <vector>

#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/groups.hpp"

namespace scpipe::leiden {

// The option `restrict_to`: only the cells of some groups are clustered, and the others keep their
// group's name.
class Restriction {
 public:
  struct Cells {
    Groups groups;
    // For each of this rank's kept cells.
    std::vector<int32_t> group;
    Mask chosen;
  };

  void declare(Options& options);
  bool is_given() const { return !values_.empty(); }
  void plan(Plan& plan) const;
  // Collective.
  Cells find_cells(Analysis& analysis) const;
  // Collective. Gives the cells that weren't chosen their labels, and returns all labels' names.
  Strings complete(std::vector<int32_t>& labels, int64_t clusters, const Cells& cells,
                   Communicator& ranks) const;

 private:
  void parse(const ConfigNode& node, Mistakes& mistakes);

  std::string column_;
  std::vector<std::string> values_;
};

}  // namespace scpipe::leiden
