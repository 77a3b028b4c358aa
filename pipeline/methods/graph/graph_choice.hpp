#pragma once

#include <optional>
#include <string>

#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/graph/graph.hpp"

namespace scpipe::graph {

// The options `neighbors_key` and `obsp`: which graph a stage works on, alone on rank 0.
class GraphChoice {
 public:
  struct Gathered {
    // Room for the graph, its Tables, two graphs merged from it, and arrays by node.
    std::vector<BlockStore::Reservation> room;
    Graph graph;  // without nodes on the other ranks
  };

  explicit GraphChoice(std::string stage) : stage_(std::move(stage)) {}

  void declare(Options& options);
  // `bytes_per_cell` is what the stage holds on both host and back end, beyond the usual room.
  // Returns how the step that calls gather() in its finish() must be scheduled.
  Schedule plan(Plan& plan, int64_t bytes_per_cell);
  // Collective. `chosen` is empty, or has a byte for each of all ranks' kept cells; the others
  // lose their edges.
  Gathered gather(Analysis& analysis, const Grid& grid, bool use_weights,
                  const Mask& chosen = {}) const;

 private:
  Memory memory(int64_t cells, int64_t entries, int64_t entries_in_transit) const;

  std::string stage_;
  std::optional<std::string> neighbors_key_, obsp_;
  std::string key_;  // in obsp
  int64_t bytes_per_cell_ = 0;
};

}  // namespace scpipe::graph
