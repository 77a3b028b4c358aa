#include "app/simulate/simulation.hpp"

#include <algorithm>
#include <cstdlib>

#include "app/simulate/sequencer.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "io/anndata/writer/anndata_writer.hpp"
#include "io/files/scratch.hpp"
#include "io/hdf5/writer/file_sink.hpp"
#include "io/parquet/list_writer.hpp"
#include "io/table_file.hpp"
#include "pipeline/machine/resources.hpp"

namespace scpipe::simulate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kShard = "{shard}";
constexpr double kDrawsPerTask = 2e6;
// Each type has a table of 12 bytes a gene.
constexpr int64_t kMostTypesTimesGenes = int64_t{1} << 29;

Range part_of(int64_t cells, int64_t part, int64_t parts) {
  return {cells * part / parts, cells * (part + 1) / parts};
}

std::string format_of(const Request& request) {
  const fs::path extension = fs::path(request.output).extension();
  if (extension != ".h5ad" && extension != ".parquet") {
    return request.format.empty() ? "h5ad" : request.format;
  }
  std::string named = extension.string().substr(1);
  if (!request.format.empty() && request.format != named) {
    throw UserError("--format is {}, but --output ends in .{}; change one of them", request.format,
                    named);
  }
  return named;
}

// The shards' path, with "{shard}" in it if there are several.
std::string path_pattern(const Request& request, const std::string& format) {
  const std::string extension = "." + format;
  std::string output = request.output;
  if (output.empty()) output = request.shards > 1 ? "simulated" : "simulated" + extension;
  if (output.find(kShard) != std::string::npos) return output;
  if (!output.ends_with(extension)) {
    const bool is_folder = request.shards > 1 || output.ends_with('/');
    return is_folder ? (fs::path(output) / ("shard-{shard}" + extension)).string() : output;
  }
  if (request.shards > 1) output.insert(output.size() - extension.size(), "-{shard}");
  return output;
}

// Numbers are padded, so that a sorted glob has the cells in order.
std::vector<fs::path> shard_paths(const std::string& pattern, int64_t shards) {
  const size_t digits = std::to_string(shards - 1).size();
  std::vector<fs::path> paths;
  for (int64_t shard = 0; shard < shards; ++shard) {
    std::string path = pattern;
    for (size_t at = path.find(kShard); at != std::string::npos; at = path.find(kShard)) {
      path.replace(at, kShard.size(), fmt::format("{:0{}}", shard, digits));
    }
    paths.emplace_back(path);
  }
  return paths;
}

// The layout needs each row's length first, so cells are drawn twice and never held.
void write_h5ad(const Model& model, const std::vector<fs::path>& paths,
                output::WriteOptions options, Communicator& ranks) {
  const int threads = options.threads;
  output::Staging staging(paths, {}, ranks);
  AnnDataWriter writer(hdf5_sink(staging.all_files(), std::move(options), ranks), ranks);
  const int64_t cells = model.shape().cells;
  const Range mine = part_of(cells, ranks.rank(), ranks.size());
  const auto step = static_cast<int64_t>(kDrawsPerTask / model.typical_draws()) + 1;
  std::vector<int64_t> rows_per_file;
  std::vector<Range> tasks;
  for (int64_t shard = 0; shard < std::ssize(paths); ++shard) {
    const Range whole = part_of(cells, shard, std::ssize(paths));
    const Range part{std::max(whole.begin, mine.begin), std::min(whole.end, mine.end)};
    rows_per_file.push_back(std::max<int64_t>(part.size(), 0));
    for (int64_t first = part.begin; first < part.end; first += step) {
      tasks.push_back({first, std::min(first + step, part.end)});
    }
  }
  writer.set_rows(rows_per_file);

  std::vector<Sequencer> sequencers(threads, Sequencer(model));
  std::vector<uint32_t> entries(mine.size());
  parallel_for(tasks.size() + 1, threads, [&](size_t task, int worker) {
    if (task == 0) return writer.write_cell_names(model.names(mine));
    for (int64_t cell = tasks[task - 1].begin; cell < tasks[task - 1].end; ++cell) {
      entries[cell - mine.begin] = sequencers[worker].entries(cell);
    }
  });
  MatrixSink& sink = writer.add_sparse("X", model.shape().genes, DType::f32, entries);
  std::vector<SparseArray> counts(threads);
  parallel_for(tasks.size(), threads, [&](size_t task, int worker) {
    sequencers[worker].count(tasks[task], counts[worker]);
    sink.write({tasks[task].begin - mine.begin, tasks[task].end - mine.begin},
               counts[worker].indices, counts[worker].values.span());
  });
  writer.finish({.obs = model.obs(mine), .var = model.var()});
  staging.commit(threads);
}

void write_parquet(const Model& model, ListFiles files, int threads, Communicator& ranks) {
  const auto cells_of = [&, shards = std::ssize(files.shards)](size_t shard) {
    return part_of(model.shape().cells, static_cast<int64_t>(shard), shards);
  };
  for (size_t shard = 0; shard < files.shards.size(); ++shard) {
    files.rows.push_back(cells_of(shard).size());
  }
  Table var = model.var();
  files.gene_ids = var.find("ensembl_id")->text;
  files.gene_symbols = std::move(var.index);
  std::vector<Sequencer> sequencers(threads, Sequencer(model));
  const auto rows_of = [&](size_t shard, Range rows, int worker) {
    const int64_t first = cells_of(shard).begin;
    const Range cells{first + rows.begin, first + rows.end};
    ListRows made{.obs = model.obs(cells)};
    made.obs.index = model.names(cells);
    sequencers[worker].count(cells, made.counts);
    return made;
  };
  write_list_parquet(files, rows_of, threads, ranks);
}

}  // namespace

void write_simulation(const Request& request, Communicator& ranks) {
  const Stopwatch elapsed;
  const Shape& shape = request.shape;
  if (request.shards > shape.cells) {
    throw UserError("{} cells can't fill {} shards; lower --shards", shape.cells, request.shards);
  }
  if (shape.types * shape.genes > kMostTypesTimesGenes) {
    throw UserError("{} types of {} genes need too much memory; lower --types to {}", shape.types,
                    with_commas(shape.genes), kMostTypesTimesGenes / shape.genes);
  }
  const std::string format = format_of(request);
  const std::string pattern = path_pattern(request, format);
  const std::vector<fs::path> paths = shard_paths(pattern, request.shards);
  const int threads = claim_cores({.threads = request.threads}, ranks);
  const Model model(shape, threads);

  std::string written = request.shards == 1
                            ? paths.front().string()
                            : fmt::format("{} files, {} to {}", paths.size(),
                                          paths.front().string(), paths.back().string());
  if (format == "h5ad") {
    output::WriteOptions options{
        .gzip = request.gzip, .threads = threads, .scratch = default_scratch()};
    write_h5ad(model, paths, std::move(options), ranks);
  } else {
    // In a folder of its own, where a glob for the shards doesn't find it.
    const fs::path gene_table = fs::path(pattern.substr(0, pattern.find(kShard))).parent_path() /
                                "metadata" / "gene_metadata.parquet";
    if (fs::exists(gene_table) && !fs::exists(paths.front()) &&
        std::ssize(*read_table(gene_table).columns.at(0).column) != shape.genes) {
      throw UserError("{} has other genes, which other files may need; choose another folder",
                      gene_table.string());
    }
    ranks.barrier();
    write_parquet(model, {.shards = paths, .gene_table = gene_table, .gzip = request.gzip}, threads,
                  ranks);
    written += ", with the gene table (input.genes) " + gene_table.string();
  }
  log::info("simulated {} cells x {} genes in {:.2f} s: {}", with_commas(shape.cells),
            with_commas(shape.genes), elapsed.seconds(), written);
}

}  // namespace scpipe::simulate
