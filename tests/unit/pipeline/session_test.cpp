#include "pipeline/session.hpp"

#include <doctest/doctest.h>

#include <chrono>
#include <thread>

#include "app/simulate/simulation.hpp"
#include "core/log.hpp"
#include "io/hdf5/node.hpp"
#include "tests/unit/pipeline/text_files.hpp"

namespace scpipe {
namespace {

constexpr const char* kAnalysis = R"(
  - qc_metrics
  - filter_cells: {min_genes: 5}
  - normalize_total
  - log1p
  - highly_variable_genes: {n_top_genes: 100}
  - regress_out: {keys: [cell_type]}
  - pca: {n_comps: 5}
  - neighbors
  - leiden
  - rank_genes_groups: {groupby: cell_type}
)";

// A folder with simulated cells in in.h5ad.
struct Lab : TextFiles {
  Lab() {
    Context quiet;
    const Context::Scope scope(quiet);
    log::be_quiet();
    simulate::write_simulation(
        {.shape = {.cells = 600, .genes = 300}, .output = root() / "in.h5ad"}, alone);
  }

  Request request(const std::string& input, const std::string& name, const std::string& stages) {
    return {
        write(name + ".yaml", "input: " + input + "\noutput: " + name + ".h5ad\nstages:" + stages)};
  }

  std::vector<tree::NodePtr> run(const Request& request, Context& context) {
    const Context::Scope scope(context);
    log::set_level(log::Level::error);
    return Session(context, alone).run(request);
  }

  std::vector<tree::NodePtr> run(const Request& request) {
    Context context;
    return run(request, context);
  }

  tree::NodePtr open(const std::string& name) const {
    return hdf5::Node::open_file(root() / (name + ".h5ad"));
  }

  // Staging folders too.
  int64_t files_but_configs() const {
    return std::ranges::count_if(
        std::filesystem::directory_iterator(root()),
        [](const auto& entry) { return entry.path().extension() != ".yaml"; });
  }

  Communicator alone;
};

// Returns how many arrays it has compared.
int require_same(const tree::Node& a, const tree::Node& b) {
  CAPTURE(a.key());
  if (a.key() == "uns/scpipe") return 0;
  REQUIRE(a.shape() == b.shape());
  for (const char* name : {"encoding-type", "_index", "column-order"}) {
    REQUIRE(a.texts(name) == b.texts(name));
  }
  REQUIRE(a.integers("shape") == b.integers("shape"));
  if (a.is_group() || a.is_records()) {
    REQUIRE(a.names().size() == b.names().size());
    int compared = 0;
    for (const std::string& name : a.names()) compared += require_same(*a.at(name), *b.at(name));
    return compared;
  }
  if (a.is_number()) {
    REQUIRE(a.type().number == b.type().number);
    REQUIRE(a.read_numbers(a.all_rows()).bytes == b.read_numbers(b.all_rows()).bytes);
  } else {
    REQUIRE(a.read_text(a.all_rows()) == b.read_text(b.all_rows()));
  }
  return 1;
}

TEST_CASE("a session runs again after one has failed") {
  Lab lab;
  lab.run(lab.request("in.h5ad", "first", kAnalysis));
  // This one fails while X is being written in the background.
  Context failed;
  const std::string stages = std::string(kAnalysis) + "  - harmony: {key: total_counts}\n";
  CHECK_THROWS_WITH_AS(lab.run(lab.request("in.h5ad", "failed", stages), failed),
                       doctest::Contains("doesn't name batches"), UserError);
  CHECK(lab.files_but_configs() == 2);
  lab.run(lab.request("in.h5ad", "second", kAnalysis));
  CHECK(require_same(*lab.open("first"), *lab.open("second")) > 40);
}

TEST_CASE("sessions side by side keep their warnings apart") {
  Lab lab;
  const Request warns = lab.request("in.h5ad", "a", "\n  - qc_metrics: {qc_vars: {none: ^NONE}}");
  const Request silent = lab.request("in.h5ad", "b", "\n  - qc_metrics");
  std::array<Context, 2> contexts;
  std::thread other([&] { lab.run(warns, contexts[0]); });
  lab.run(silent, contexts[1]);
  other.join();
  for (const size_t run : {0, 1}) {
    const Context::Scope scope(contexts.at(run));
    CHECK(log::warnings().size() == 1 - run);
  }
}

TEST_CASE("a cancelled session throws, and leaves no file") {
  Lab lab;
  const std::string endless = std::string(kAnalysis) + "  - umap: {maxiter: 1000000000}\n";
  Context context;
  std::thread user([&] {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    context.cancel();
  });
  CHECK_THROWS_AS(lab.run(lab.request("in.h5ad", "out", endless), context), Cancelled);
  user.join();
  CHECK(lab.files_but_configs() == 1);
}

TEST_CASE("memory holds what a file does, as an output and as an input") {
  Lab lab;
  Request request = lab.request("in.h5ad", "first", kAnalysis);
  request.overrides.settings = {"output.keep_counts=true"};
  request.keeps_output = true;
  const tree::NodePtr held = lab.run(request).at(0);
  CHECK(lab.files_but_configs() == 1);
  request.keeps_output = false;
  lab.run(request);
  CHECK(require_same(*lab.open("first"), *held) > 40);

  const std::string later = "\n  - qc_metrics\n  - kmeans\n  - umap: {maxiter: 5}";
  lab.run(lab.request("first.h5ad", "from_file", later));
  std::filesystem::remove(held->path());
  request = lab.request(held->path(), "from_memory", later);
  request.shards = {held};
  lab.run(request);
  CHECK(require_same(*lab.open("from_file"), *lab.open("from_memory")) > 40);
}

}  // namespace
}  // namespace scpipe
