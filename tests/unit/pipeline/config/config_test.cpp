#include "pipeline/config/config.hpp"

#include "pipeline/stages/registry.hpp"
#include "tests/unit/pipeline/config/messages.hpp"
#include "tests/unit/pipeline/text_files.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;

struct ConfigFile : TextFiles {
  Config load(const std::string& text, const Overrides& flags = {}) const {
    Mistakes mistakes;
    Config config = load_config(write("c.yaml", text), flags, find_stage_name, mistakes);
    mistakes.throw_if_any();
    return config;
  }
  std::string fault(const std::string& text, const Overrides& flags = {}) const {
    return refusal_of([&] { load(text, flags); });
  }
  std::string stage_fault(const std::string& stages) const {
    return fault("input: a\noutput: b\nstages:\n" + stages);
  }
};

constexpr const char* kEveryKey = R"(version: 1
input:
  samples: {table: samples.csv, id: sample, path: "{sample}/outs"}
  matrix: [layers/counts, raw]
  var_names: feature_name
  join: outer
  join_on: gene_ids
  shard_key: "007"
  obs_names: "{shard}_{name}"
  carry: [obs, var]
  genome: GRCh38
  genes: genes.parquet
  columns: {names: n, cells: c, genes: g, values: v}
output: {path: "out/{shard}.h5ad", x: unscaled, keep_counts: true, compression: gzip}
resources: {backend: cpu, threads: 3, binding: keep, gpu_memory: 50%, host_memory: 32GB, scratch: s}
stages:
  - log1p
  - filter_cells: {id: strict, where: ["a in [x, y]"]}
  - pca:
    id: second
)";

}  // namespace

TEST_CASE_FIXTURE(ConfigFile, "a short config gets the defaults") {
  const ScopedVariable temporary("TMPDIR", "/fast");
  const Config config = load("input: shards/*.h5ad\noutput: a b.h5ad\n");
  REQUIRE(config.input.paths.size() == 1);
  CHECK(config.input.paths[0].folder == root());
  CHECK(config.input.paths[0].pattern == "shards/*.h5ad");
  CHECK(config.input.carry.size() == 9);
  CHECK(config.output.path == (root() / "a b.h5ad").string());
  CHECK(config.output.x == Values::final);
  CHECK(!config.resources.threads);
  CHECK(config.resources.gpu_memory.share == 0.9);
  CHECK(config.resources.scratch == "/fast");
}

TEST_CASE_FIXTURE(ConfigFile, "every key is read, and survives being written back") {
  const Config first = load(kEveryKey);
  for (const Config& config : {first, load(to_yaml(first))}) {
    const InputConfig& input = config.input;
    REQUIRE(input.samples);
    CHECK(input.samples->table == root() / "samples.csv");
    CHECK(input.samples->id == "sample");
    CHECK(input.samples->path.folder / input.samples->path.pattern == root() / "{sample}/outs");
    CHECK(input.read.matrix == std::vector<std::string>{"layers/counts", "raw"});
    CHECK(input.outer_join);
    CHECK(fmt::format("{} {} {} {} {}", input.var_names, input.join_on, input.shard_key,
                      input.obs_names,
                      input.read.genome) == "feature_name gene_ids 007 {shard}_{name} GRCh38");
    CHECK(input.carry == std::vector<std::string>{"obs", "var"});
    CHECK(input.read.genes == root() / "genes.parquet");
    const auto& columns = input.read.columns;
    CHECK(columns.names + columns.cells + columns.genes + columns.values == "ncgv");
    CHECK(config.output.path == (root() / "out/{shard}.h5ad").string());
    CHECK(config.output.x == Values::unscaled);
    CHECK((config.output.keep_counts && config.output.gzip && config.resources.keep_binding));
    CHECK(config.resources.backend == "cpu");
    CHECK(config.resources.threads == 3);
    CHECK(config.resources.gpu_memory.share == 0.5);
    CHECK(config.resources.host_memory.bytes == 32'000'000'000);
    CHECK(config.resources.scratch == root() / "s");
    REQUIRE(config.stages.size() == 3);
    CHECK(config.stages[0].name == "log1p");
    CHECK(config.stages[1].id == "strict");
    REQUIRE(config.stages[1].options.children.size() == 1);
    CHECK(config.stages[1].options.children[0].children.at(0).text == "a in [x, y]");
    CHECK(config.stages[2].id == "second");
  }
  CHECK(first.stages[0].options.place.ends_with("c.yaml:17"));
}

TEST_CASE_FIXTURE(ConfigFile, "flags replace the paths and keep the other keys") {
  const Overrides flags{{"x.h5ad", "y.h5ad"}, "z.h5ad", "cuda"};
  const Config config = load(kEveryKey, flags);
  REQUIRE(config.input.paths.size() == 2);
  CHECK(config.input.paths[1].folder == fs::current_path());
  CHECK(!config.input.samples);
  CHECK(config.input.outer_join);
  CHECK(config.output.path == (fs::current_path() / "z.h5ad").string());
  CHECK(config.output.keep_counts);
  CHECK(config.resources.backend == "cuda");
  CHECK(load("stages: [log1p]", flags).stages.size() == 1);
  check_says(fault(kEveryKey, {.backend = "cudo"}),
             "--backend: backend can't be 'cudo'; did you mean 'cuda'?");
}

TEST_CASE_FIXTURE(ConfigFile, "paths may start at home, and the output may be none") {
  const ScopedVariable home("HOME", "/home/a[1]");
  const Config config = load("input: [~/d/*.h5, /abs.h5]\noutput: {path: ~/o.h5ad, x: None}");
  CHECK(config.input.paths[0].folder == "/home/a[1]");
  CHECK(config.input.paths[0].pattern == "d/*.h5");
  CHECK(config.output.path == "/home/a[1]/o.h5ad");
  CHECK(!config.output.x);
  check_says(to_yaml(config), R"(paths: ["/home/a[[]1]/d/*.h5", "/abs.h5"])");
  for (const std::string none : {"none", "None", "{path: none}", "{path: None}"}) {
    CHECK(load("input: a\noutput: " + none).output.path.empty());
  }
}

TEST_CASE_FIXTURE(ConfigFile, "faults in the sections name their line") {
  check_says(fault(""), "there is no input");
  check_says(fault("input: a\noutput: {x: counts}"), "c.yaml:2: there is no output");
  check_says(fault("- log1p"), "the config must be a map");
  check_says(fault("input: a\nouptut: b"),
             "c.yaml:2: unknown key 'ouptut' in the config; did you mean 'output'?");
  check_says(fault("input:\npaths: a"), "it belongs under 'input'");
  check_says(fault("input: {paths: a, matrix: counts}"), "did you mean 'layers/counts'?");
  check_says(fault("input: {paths: a, carry: [obsn]}"), "input.carry can't be 'obsn'");
  check_says(fault("input: {paths: a, obs_names: {shard}}"), "put the value in quotes");
  check_says(fault("input: {samples: {table: t, id: i}}"), "samples needs 'path'");
  check_says(fault("input: {paths: a, samples: {table: t, id: i, path: p}}"),
             "both paths and samples");
  check_says(fault("input: ''"), "an input path is empty");
  check_says(fault("version: 2"), "version must be at most 1");
  check_says(fault("resources:\n  threads: 0"), "c.yaml:2: resources.threads must be auto or");
  check_says(fault("resources:\n  host_memory: 32"),
             "c.yaml:2: resources.host_memory: expected a size");
}

TEST_CASE_FIXTURE(ConfigFile, "slips in the list of stages get their remedy") {
  check_says(stage_fault("  - filter_cells:\n    min_genes: 200"),
             "c.yaml:5: 'min_genes' stands beside filter_cells, not under it; indent");
  check_says(stage_fault("  - pca: {}\n    kmeans: {}"), "start it with '- ' if it is a stage");
  check_says(stage_fault("  pca: {}\n  kmeans: {}"), "stages must be a list");
  check_says(stage_fault("  - pca:\n    - n_comps: 3"), "leave out the dashes");
  check_says(stage_fault("  - pca: 50"), "pca must be a map of 'key: value', not '50'");
  check_says(stage_fault("  - pca:{n_comps: 3}"), "a space after the colon");
  check_says(stage_fault("  - [pca]"), "a stage is a name");
  check_says(stage_fault("  - pca: {id: a}\n  - pca: {id: a}"), "c.yaml:5: the id 'a' already");
}

}  // namespace scpipe
