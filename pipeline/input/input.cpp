#include "pipeline/input/input.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/wire.hpp"
#include "io/row_sorter.hpp"
#include "pipeline/input/blocks.hpp"
#include "pipeline/input/cell_names.hpp"
#include "pipeline/input/gene_join.hpp"
#include "pipeline/input/obs.hpp"
#include "pipeline/input/repeated_files.hpp"
#include "pipeline/input/shard_list.hpp"
#include "pipeline/input/source_reader.hpp"
#include "pipeline/input/survey.hpp"

namespace scpipe {
namespace {

// Thousands of shards from one writer would say much the same.
void log_warnings(const std::vector<ShardSurvey>& shards) {
  constexpr int64_t kMostShardsHeard = 5;
  int64_t with_warnings = 0;
  std::set<std::string> said;
  for (const ShardSurvey& shard : shards) {
    const size_t before = said.size();
    for (const std::string& warning : shard.warnings) {
      if (!said.insert(warning).second) continue;
      const auto alike = std::count_if(shards.begin(), shards.end(), [&](const ShardSurvey& other) {
        return std::find(other.warnings.begin(), other.warnings.end(), warning) !=
               other.warnings.end();
      });
      const std::string others =
          alike > 1 ? fmt::format(" and {} more", with_commas(alike - 1)) : "";
      const bool names_file = warning.find(shard.path.native()) != std::string::npos;
      log::write(
          with_warnings < kMostShardsHeard ? log::Level::warning : log::Level::debug,
          names_file ? warning : fmt::format("{}{}: {}", shard.path.string(), others, warning));
    }
    with_warnings += said.size() > before ? 1 : 0;
  }
  if (with_warnings > kMostShardsHeard) {
    log::warn("{} more shards have warnings; --log-level debug shows them",
              with_commas(with_warnings - kMostShardsHeard));
  }
}

bool all_have_matrices(const std::vector<ShardSurvey>& shards) {
  const auto with = std::find_if(shards.begin(), shards.end(),
                                 [](const ShardSurvey& shard) { return shard.has_matrix; });
  if (with == shards.end()) return false;
  for (const ShardSurvey& shard : shards) {
    if (shard.has_matrix || shard.cells == 0) continue;
    throw UserError("{} holds no matrix, though {} does; leave it out of the input",
                    shard.path.string(), with->path.string());
  }
  return true;
}

void log_summary(const std::vector<ShardSurvey>& shards, int64_t cells, int64_t genes) {
  std::set<std::string> formats;
  for (const ShardSurvey& shard : shards) {
    const bool usual = shard.matrix_key == "X" || shard.matrix_key.empty();
    formats.insert(usual ? shard.format : fmt::format("{}, {}", shard.format, shard.matrix_key));
  }
  log::info(
      "input: {} cells and {} genes in {} ({})", with_commas(cells), with_commas(genes),
      shards.size() == 1 ? shards[0].path.string() : with_commas(std::ssize(shards)) + " shards",
      fmt::join(formats, "; "));
}

ListedFile as_listed(const ShardSurvey& shard) {
  return {shard.path, shard.bytes, shard.cells, is_pseudobulk(shard.obs.names()), &shard.record};
}

// Collective. Surveys the shards, less those that a wildcard has picked up beside their sources.
std::vector<ShardSurvey> survey_without_repeats(ShardList& list, const InputConfig& config,
                                                Communicator& ranks) {
  std::vector<ShardSurvey> surveys = survey_shards(list.paths, config, ranks);
  if (surveys.size() == 1) return surveys;
  Mask stays(surveys.size(), 1);
  if (ranks.is_root()) {
    std::vector<ListedFile> files;
    std::ranges::transform(surveys, std::back_inserter(files), as_listed);
    for (const auto& [file, reason, is_derived] : find_repeats(files, config.read)) {
      const std::string path = files[file].path.string();
      if (!is_derived || list.by_pattern[file] == 0) {
        throw UserError("{}: cells would count twice with {}, since {}; leave one of the files out",
                        config.node.place, path, reason);
      }
      log::warn("{} is left out of the input, since {}", path, reason);
      stays[file] = 0;
    }
  }
  ranks.broadcast(stays);
  if (count_kept(stays) == std::ssize(stays)) return surveys;
  list.keep(stays);
  return survey_shards(list.paths, config, ranks);  // the blocks' size depends on all shards
}

}  // namespace

struct Input::State {
  void partition(const std::vector<ShardSurvey>& surveys);
  void open_pieces(const std::vector<ShardSurvey>& surveys);
  void join(const std::vector<ShardSurvey>& surveys);
  bool carries(const std::string& part) const {
    return std::find(config.carry.begin(), config.carry.end(), part) != config.carry.end();
  }

  InputConfig config;
  Communicator& ranks;
  std::vector<ShardInfo> shards;
  std::vector<std::filesystem::path> files;
  bool has_matrix = false;
  int64_t total_entries = 0;
  int64_t total_blocks = 0;
  std::vector<int64_t> rank_starts;
  std::vector<BlockInfo> blocks;
  std::vector<ShardPiece> pieces;
  JoinedGenes genes;
  int64_t gene_count = 0;
  Table obs;
  std::vector<std::string> dropped_obs, dropped_var;
  std::optional<CellNames> names;
  Sources sources;
  std::optional<SourceReaders> readers;
};

void Input::State::partition(const std::vector<ShardSurvey>& surveys) {
  std::vector<Granule> all;
  std::vector<int> shard_of_block;
  std::vector<int64_t> starts{0};
  for (size_t shard = 0; shard < surveys.size(); ++shard) {
    for (const Granule& block : surveys[shard].blocks) {
      all.push_back(block);
      shard_of_block.push_back(static_cast<int>(shard));
      starts.push_back(starts.back() + block.rows);
      total_entries += block.entries;
    }
    if (starts.back() != shards[shard].cells.end) {
      throw std::logic_error("the granules don't cover the cells of " +
                             shards[shard].path.string());
    }
  }
  total_blocks = std::ssize(all);
  const std::vector<size_t> bounds = partition_blocks(all, ranks.size());
  for (const size_t bound : bounds) rank_starts.push_back(starts[bound]);

  const int64_t first_cell = rank_starts[ranks.rank()];
  for (size_t block = bounds[ranks.rank()]; block < bounds[ranks.rank() + 1]; ++block) {
    const int shard = shard_of_block[block];
    const Range cells{starts[block] - first_cell, starts[block + 1] - first_cell};
    blocks.push_back({shard, cells, all[block].entries,
                      all[block].follows_previous && !blocks.empty(),
                      surveys[shard].slow_to_decode});
    if (pieces.empty() || pieces.back().shard != shard) {
      const int64_t row = starts[block] - shards[shard].cells.begin;
      pieces.push_back({shard, {row, row}, cells, surveys[shard].opened});
    }
    pieces.back().rows.end += cells.size();
    pieces.back().cells.end = cells.end;
  }
}

void Input::State::open_pieces(const std::vector<ShardSurvey>& surveys) {
  parallel_for(pieces.size(), config.read.threads, [&](size_t i, int) {
    ShardPiece& piece = pieces[i];
    const ShardSurvey& survey = surveys[piece.shard];
    if (!piece.file) piece.file = std::make_shared<WatchedShard>(survey.path, config.read);
    const WatchedShard& file = *piece.file;
    if (file.bytes() != survey.bytes || file->cells() != survey.cells) fail_as_changed(survey.path);
    if (file.matrix() != nullptr) file.matrix()->expect(piece.rows);
  });
}

void Input::State::join(const std::vector<ShardSurvey>& surveys) {
  // A shard with neither cells nor genes would empty an inner join.
  const auto is_blank = [](const ShardSurvey& shard) {
    return shard.cells == 0 && shard.gene_names->size() == 0;
  };
  const bool all_blank = std::all_of(surveys.begin(), surveys.end(), is_blank);
  std::vector<ShardGenes> lists;
  for (const ShardSurvey& shard : surveys) {
    if (all_blank || !is_blank(shard)) lists.push_back({shard.path, shard.gene_names, shard.var});
  }
  genes = join_genes(lists, config);
  for (size_t shard = 0; shard < surveys.size() && !all_blank; ++shard) {
    if (is_blank(surveys[shard])) genes.maps.emplace(genes.maps.begin() + std::ptrdiff_t(shard));
  }
  gene_count = std::ssize(genes.var.index);
  dropped_var = carries("var") ? genes.disputed : genes.var.names();
  std::erase(dropped_var, kUnmeasuredColumn);
  sources = Sources::of(surveys, genes);
}

Input::Input(const InputConfig& config, Communicator& ranks)
    : state_(new State{.config = config, .ranks = ranks}) {
  State& state = *state_;
  ShardList list;
  if (ranks.is_root()) list = list_shards(config);
  broadcast_value(ranks, list);
  const std::vector<ShardSurvey> surveys = survey_without_repeats(list, config, ranks);
  log_warnings(surveys);

  NameLayout layout{.shard_starts = {0}, .threads = config.read.threads};
  for (size_t shard = 0; shard < surveys.size(); ++shard) {
    const ShardSurvey& survey = surveys[shard];
    const Range cells{layout.shard_starts.back(), layout.shard_starts.back() + survey.cells};
    layout.shard_starts.push_back(cells.end);
    state.shards.push_back({list.names[shard], survey.path, cells, survey.matrix_key,
                            survey.other_keys, survey.record, as_listed(survey).fingerprint(),
                            survey.format.starts_with("10x") || survey.format.starts_with("mtx")});
    state.files.insert(state.files.end(), survey.files.begin(), survey.files.end());
  }
  if (config.samples) state.files.push_back(config.samples->table);
  if (!config.read.genes.empty()) state.files.push_back(config.read.genes);

  state.has_matrix = all_have_matrices(surveys);
  state.join(surveys);
  state.partition(surveys);
  log_summary(surveys, total_cells(), state.gene_count);
  state.open_pieces(surveys);
  state.readers.emplace(*this);

  state.obs = read_obs(surveys, state.pieces, config.read.threads, ranks);
  for (const std::string& name : state.obs.names()) {
    const bool replaced = name == config.shard_key || list.sheet.find(name);
    if (!state.carries("obs") && !replaced) state.dropped_obs.push_back(name);
  }
  add_shard_columns(state.obs, list, state.pieces, config);
  // The names may yet change, and anndata refuses an index that differs from its namesake column.
  if (!config.obs_names.empty() || state.obs.find(state.obs.index_name))
    state.obs.index_name.clear();
  layout.rank_starts = state.rank_starts;
  state.names.emplace(config, state.pieces, std::move(list.names), state.obs, std::move(layout));
}

Input::~Input() = default;

const std::vector<ShardInfo>& Input::shards() const {
  return state_->shards;
}

std::vector<std::filesystem::path> Input::files() const {
  return state_->files;
}

int64_t Input::total_cells() const {
  return state_->rank_starts.back();
}

int64_t Input::total_entries() const {
  return state_->total_entries;
}

int64_t Input::total_blocks() const {
  return state_->total_blocks;
}

bool Input::has_matrix() const {
  return state_->has_matrix;
}

Range Input::my_cells() const {
  const int rank = state_->ranks.rank();
  return {state_->rank_starts[rank], state_->rank_starts[rank + 1]};
}

const std::vector<BlockInfo>& Input::my_blocks() const {
  return state_->blocks;
}

Table Input::take_obs() {
  return std::move(state_->obs);
}

Table Input::take_var() {
  return std::move(state_->genes.var);
}

const std::vector<std::string>& Input::dropped_obs() const {
  return state_->dropped_obs;
}

const std::vector<std::string>& Input::dropped_var() const {
  return state_->dropped_var;
}

Strings Input::take_cell_names(bool one_file_per_shard) {
  return state_->names->take(one_file_per_shard, state_->ranks);
}

int64_t Input::cell_name_bytes() const {
  return state_->names->peak_bytes();
}

const std::vector<ShardPiece>& Input::my_pieces() const {
  return state_->pieces;
}

const Sources& Input::sources() const {
  return state_->sources;
}

const JoinedGenes& Input::genes() const {
  return state_->genes;
}

int64_t Input::gene_count() const {
  return state_->gene_count;
}

int64_t Input::scratch_bytes() const {
  constexpr int64_t kSortedEntryBytes = 12;
  int64_t bytes = 0;
  for (const ShardPiece& piece : state_->pieces) {
    if (const auto* sorter = dynamic_cast<const RowSorter*>(piece.file->matrix())) {
      bytes += kSortedEntryBytes * divide_up(sorter->matrix().entries, sorter->matrix().rows) *
               piece.rows.size();
    }
  }
  return bytes;
}

std::unique_ptr<BlockReader> Input::block_reader(int source, bool checks_content) const {
  return state_->readers->make(source, checks_content);
}

}  // namespace scpipe
