#include <memory>

#include "app/commands.hpp"
#include "app/simulate/simulation.hpp"
#include "core/limits.hpp"

namespace scpipe {

void add_simulate(CLI::App& app, Communicator& ranks) {
  constexpr int64_t kMostCells = 10'000'000'000;
  constexpr int64_t kMostShards = 1'000'000;
  constexpr int kMostTypes = 10'000;
  constexpr int kMostThreads = 4096;
  const auto request = std::make_shared<simulate::Request>();
  simulate::Shape& shape = request->shape;

  CLI::App* command = app.add_subcommand("simulate", "Write counts with known cell types");
  command->option_defaults()->always_capture_default();
  command->add_option("--cells", shape.cells, "Cells in all shards together")
      ->check(CLI::Range(int64_t{1}, kMostCells));
  command->add_option("--genes", shape.genes, "Genes; with 28000, a cell has about 1900 of them")
      ->check(CLI::Range(int64_t{2}, limits::kMostGenes));
  command->add_option("--shards", request->shards, "Files to spread the cells over")
      ->check(CLI::Range(int64_t{1}, kMostShards));
  command->add_option("--types", shape.types, "Cell types")->check(CLI::Range(1, kMostTypes));
  command->add_option("--seed", shape.seed, "Another seed gives other cells over the same genes");
  command->add_option("--format", request->format, "By default what --output ends in, or h5ad")
      ->check(CLI::IsMember({"h5ad", "parquet"}));
  command->add_option("-o,--output", request->output,
                      "A file, a path with {shard}, or a folder for several shards; by default "
                      "simulated.h5ad, or the folder simulated");
  command
      ->add_option_function<std::string>(
          "--compression", [request](const std::string& name) { request->gzip = name == "gzip"; },
          "none by default")
      ->check(CLI::IsMember({"none", "gzip"}));
  command
      ->add_option_function<int>(
          "--threads", [request](int threads) { request->threads = threads; },
          "For each rank; by default its share of the cores")
      ->check(CLI::Range(1, kMostThreads));
  add_examples(*command, {"scpipe simulate --cells 2000 --genes 1000 -o simulated.h5ad"});
  command->callback([request, &ranks] { simulate::write_simulation(*request, ranks); });
}

}  // namespace scpipe
