#include "pipeline/input/survey.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "core/parallel.hpp"
#include "core/wire.hpp"
#include "pipeline/input/blocks.hpp"
#include "pipeline/input/column_pool.hpp"
#include "pipeline/input/repeated_files.hpp"
#include "pipeline/input/stored_results.hpp"

namespace scpipe {
namespace {

// A survey on its way to the other ranks.
struct WiredSurvey {
  ShardSurvey survey;
  int32_t rank = 0;
  int32_t gene_names = 0, raw_gene_names = -1;
  PooledTable var, obs, raw_var;

  static auto wired(auto& self) {
    auto& shard = self.survey;
    return std::tie(shard.path, shard.format, shard.files, shard.bytes, shard.digest, shard.cells,
                    shard.stored_cells, shard.has_matrix, shard.slow_to_decode, shard.matrix_key,
                    shard.other_keys, shard.warnings, shard.blocks, shard.record, shard.matrices,
                    self.rank, self.gene_names, self.raw_gene_names, self.var, self.obs,
                    self.raw_var);
  }
};

// Its `blocks` are still granules.
WiredSurvey report_on(WatchedShard& shard, const InputConfig& config, bool has_peers,
                      const RowList& rows, ColumnPool& pool) {
  WiredSurvey report;
  Table var = shard->var();
  Record record = Record::of(*shard);
  if (has_peers && record.pca.empty()) record.pca = fingerprint_of_axes(*shard);
  const MatrixJudge judge(*shard, var, record, config.read.threads);
  ShardMatrices matrices = judge.choose(config);
  if (const Table* raw = judge.raw_var()) {
    report.raw_gene_names = pool.add(Column::of_text(raw->index));
    report.raw_var = PooledTable::of(*raw, pool);
  }
  report.gene_names = pool.add(Column::of_text(std::move(var.index)));
  report.var = PooledTable::of(var, pool);
  report.obs = PooledTable::of(shard->obs({}), pool);
  const int64_t stored_cells = shard->cells();
  shard.keep_rows(rows);
  if (has_peers) shard.read_cells_ahead();
  MatrixSource* matrix = shard.matrix();
  report.survey = {.path = shard.path(),
                   .format = shard->format(),
                   .files = shard->files(),
                   .bytes = shard.bytes(),
                   .digest = digest_of(shard->files()),
                   .cells = shard->cells(),
                   .stored_cells = stored_cells,
                   .has_matrix = matrix != nullptr,
                   .slow_to_decode = matrix != nullptr && matrix->slow_to_decode(),
                   .matrix_key = shard->matrix_key(),
                   .other_keys = shard->other_keys(),
                   .warnings = shard->warnings(),
                   .record = std::move(record),
                   .matrices = std::move(matrices)};
  if (matrix != nullptr) {
    report.survey.blocks = matrix->granules();
  } else {
    for (int64_t row = 0; row < shard->cells(); row += kMostGranuleRows) {
      report.survey.blocks.push_back({.rows = std::min(kMostGranuleRows, shard->cells() - row)});
    }
  }
  return report;
}

}  // namespace

std::vector<ShardSurvey> survey_shards(const std::vector<std::filesystem::path>& paths,
                                       const InputConfig& config, Communicator& ranks,
                                       const std::vector<RowList>& rows) {
  const ReadOptions& options = config.read;
  // Consecutive shards, since their blocks will mostly go to this rank too.
  const auto first_of = [&](size_t rank) {
    return divide_up<size_t>(paths.size() * rank, ranks.size());
  };
  const size_t first = first_of(ranks.rank());
  std::vector<WiredSurvey> reports(first_of(ranks.rank() + 1) - first);
  std::vector<std::shared_ptr<WatchedShard>> opened(reports.size());
  ColumnPool pool;
  // Once glibc has had so large a block back, it stops returning each shard's names to the kernel,
  // which interrupts every thread.
  void* volatile large = std::malloc(16 << 20);
  std::free(large);
  parallel_for(reports.size(), options.threads, [&](size_t i, int) {
    std::shared_ptr<const void> open;
    opened[i] = std::make_shared<WatchedShard>(paths[first + i], options, &open);
    reports[i] = opened[i]->guarded([&] {
      return report_on(*opened[i], config, paths.size() > 1,
                       rows.empty() ? nullptr : rows[first + i], pool);
    });
    reports[i].rank = ranks.rank();
  });

  int64_t entries = 0;
  for (const WiredSurvey& report : reports) {
    for (const Granule& granule : report.survey.blocks) entries += granule.entries;
  }
  const int64_t target = block_entries(ranks.sum(entries));
  for (WiredSurvey& report : reports)
    report.survey.blocks = cut_blocks(report.survey.blocks, target);

  const std::vector<ColumnPool::Columns> columns = pool.share(ranks);
  std::vector<ShardSurvey> surveys;
  for (WiredSurvey& report : all_gather_values(ranks, std::move(reports))) {
    ShardSurvey& survey = surveys.emplace_back(std::move(report.survey));
    survey.gene_names = columns[report.rank][report.gene_names];
    survey.var = report.var.restored(columns[report.rank]);
    survey.obs = report.obs.restored(columns[report.rank]);
    if (report.raw_gene_names < 0) continue;
    survey.raw_gene_names = columns[report.rank][report.raw_gene_names];
    survey.raw_var = report.raw_var.restored(columns[report.rank]);
  }
  for (size_t i = 0; i < opened.size(); ++i) surveys[first + i].opened = opened[i];
  return surveys;
}

}  // namespace scpipe
