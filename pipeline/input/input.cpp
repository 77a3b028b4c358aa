#include "pipeline/input/input.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/wire.hpp"
#include "io/row_sorter.hpp"
#include "pipeline/input/blocks.hpp"
#include "pipeline/input/repeated_files.hpp"
#include "pipeline/input/shard_list.hpp"
#include "pipeline/input/source_reader.hpp"
#include "pipeline/input/stack_tables.hpp"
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
      const auto alike = std::ranges::count_if(
          shards, [&](const ShardSurvey& other) { return contains(other.warnings, warning); });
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
  const auto with =
      std::ranges::find_if(shards, [](const ShardSurvey& shard) { return shard.has_matrix; });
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
  return {shard.path,    shard.bytes, shard.stored_cells, is_pseudobulk(shard.obs.names()),
          &shard.record, shard.digest};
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

// Makers write a file for each library. AnnData and parquet are as often cut from a whole study.
bool is_of_one_library(std::string_view format) {
  return std::ranges::any_of(std::array{"10x", "mtx", "loom", "table"},
                             [&](const char* kind) { return format.starts_with(kind); });
}

}  // namespace

void Input::partition(const std::vector<ShardSurvey>& surveys) {
  std::vector<Granule> all;
  std::vector<int> shard_of_block;
  std::vector<int64_t> starts{0};
  for (size_t shard = 0; shard < surveys.size(); ++shard) {
    for (const Granule& block : surveys[shard].blocks) {
      all.push_back(block);
      shard_of_block.push_back(static_cast<int>(shard));
      starts.push_back(starts.back() + block.rows);
      total_entries_ += block.entries;
    }
    if (starts.back() != shards_[shard].cells.end) {
      throw std::logic_error("the granules don't cover the cells of " +
                             shards_[shard].path.string());
    }
  }
  total_blocks_ = std::ssize(all);
  const std::vector<size_t> bounds = partition_blocks(all, ranks_.size());
  for (const size_t bound : bounds) rank_starts_.push_back(starts[bound]);

  const int64_t first_cell = rank_starts_[ranks_.rank()];
  for (size_t block = bounds[ranks_.rank()]; block < bounds[ranks_.rank() + 1]; ++block) {
    const int shard = shard_of_block[block];
    const Range cells{starts[block] - first_cell, starts[block + 1] - first_cell};
    blocks_.push_back({shard, cells, all[block].entries,
                       all[block].follows_previous && !blocks_.empty(),
                       surveys[shard].slow_to_decode});
    if (pieces_.empty() || pieces_.back().shard != shard) {
      const int64_t row = starts[block] - shards_[shard].cells.begin;
      pieces_.push_back({shard, {row, row}, cells, surveys[shard].opened});
    }
    pieces_.back().rows.end += cells.size();
    pieces_.back().cells.end = cells.end;
  }
}

void Input::open_pieces(const std::vector<ShardSurvey>& surveys) {
  parallel_for(pieces_.size(), config_.read.threads, [&](size_t i, int) {
    ShardPiece& piece = pieces_[i];
    const ShardSurvey& survey = surveys[piece.shard];
    if (!piece.file) {
      const auto opened = std::make_shared<WatchedShard>(survey.path, config_.read);
      if (!selection_.rows.empty()) opened->keep_rows(selection_.rows[piece.shard]);
      piece.file = opened;
    }
    const WatchedShard& file = *piece.file;
    if (file.bytes() != survey.bytes || file->cells() != survey.cells) fail_as_changed(survey.path);
    if (file.matrix() != nullptr) file.matrix()->expect(piece.rows);
  });
}

void Input::join(const std::vector<ShardSurvey>& surveys) {
  // A shard with neither cells nor genes would empty an inner join.
  const auto is_blank = [](const ShardSurvey& shard) {
    return shard.cells == 0 && shard.gene_names->size() == 0;
  };
  const bool all_blank = std::ranges::all_of(surveys, is_blank);
  std::vector<ShardGenes> lists;
  for (const ShardSurvey& shard : surveys) {
    if (all_blank || !is_blank(shard)) lists.push_back({shard.path, shard.gene_names, shard.var});
  }
  genes_ = join_genes(lists, config_);
  for (size_t shard = 0; shard < surveys.size() && !all_blank; ++shard) {
    if (is_blank(surveys[shard])) genes_.maps.emplace(genes_.maps.begin() + std::ptrdiff_t(shard));
  }
  gene_count_ = std::ssize(genes_.var.index);
  dropped_var_ = contains(config_.carry, "var") ? genes_.disputed : genes_.var.names();
  std::erase(dropped_var_, kUnmeasuredColumn);
  sources_ = Sources::of(surveys, genes_);
}

Input::Input(const InputConfig& config, Communicator& ranks, bool reads_names,
             std::optional<Selection> selection)
    : config_(config), ranks_(ranks), selection_(std::move(selection).value_or(Selection())) {
  ShardList& list = selection_.list;
  if (list.paths.empty()) {
    if (ranks.is_root()) list = list_shards(config);
    broadcast_value(ranks, list);
  }
  const std::vector<ShardSurvey> surveys =
      selection_.rows.empty() ? survey_without_repeats(list, config, ranks)
                              : survey_shards(list.paths, config, ranks, selection_.rows);
  log_warnings(surveys);

  NameLayout layout{.shard_starts = {0}, .threads = config.read.threads};
  for (size_t shard = 0; shard < surveys.size(); ++shard) {
    const ShardSurvey& survey = surveys[shard];
    const Range cells{layout.shard_starts.back(), layout.shard_starts.back() + survey.cells};
    layout.shard_starts.push_back(cells.end);
    shards_.push_back({list.names[shard], survey.path, cells, survey.matrix_key, survey.other_keys,
                       survey.record, as_listed(survey).fingerprint(),
                       is_of_one_library(survey.format)});
    stored_cells_ += survey.stored_cells;
    files_.insert(files_.end(), survey.files.begin(), survey.files.end());
  }
  if (config.samples) files_.push_back(config.samples->table);
  if (!config.read.genes.empty()) files_.push_back(config.read.genes);

  has_matrix_ = all_have_matrices(surveys);
  join(surveys);
  partition(surveys);
  log_summary(surveys, total_cells(), gene_count_);
  open_pieces(surveys);
  readers_ = std::make_unique<SourceReaders>(*this);

  obs_ = read_obs(surveys, pieces_, config.read.threads, ranks);
  for (const std::string& name : obs_.names()) {
    const bool replaced = name == config.shard_key || list.sheet.find(name);
    if (!contains(config.carry, "obs") && !replaced) dropped_obs_.push_back(name);
  }
  add_shard_columns(obs_, list, pieces_, config);
  // The names may yet change, and anndata refuses an index that differs from its namesake column.
  if (!config.obs_names.empty() || obs_.find(obs_.index_name)) obs_.index_name.clear();
  layout.rank_starts = rank_starts_;
  names_.emplace(config, pieces_, list.names, obs_, std::move(layout));
  if (reads_names) names_->start();
}

Input::~Input() = default;

int64_t Input::scratch_bytes() const {
  constexpr int64_t kSortedEntryBytes = 12;
  int64_t bytes = 0;
  for (const ShardPiece& piece : pieces_) {
    if (const auto* sorter = dynamic_cast<const RowSorter*>(piece.file->matrix())) {
      bytes += kSortedEntryBytes * divide_up(sorter->matrix().entries, sorter->matrix().rows) *
               piece.rows.size();
    }
  }
  return bytes;
}

std::unique_ptr<BlockReader> Input::block_reader(int source, bool checks_content) const {
  return readers_->make(source, checks_content);
}

Mapping Input::first_record(const std::vector<std::string>& keys) const {
  std::vector<Mapping> found;
  if (!my_pieces().empty() && my_cells().begin == 0) {
    const ShardPiece& first = my_pieces().front();
    const Element element = first.file->guarded(
        [&] { return optional_element(**first.file, std::string("uns/") + kRecordKey); });
    const auto* record = element.get<Mapping>();
    Mapping& wanted = found.emplace_back();
    for (const std::string& key : keys) {
      if (const Element* entry = record == nullptr ? nullptr : record->find(key))
        wanted.set(key, *entry);
    }
  }
  found = all_gather_values(ranks_, std::move(found));
  return found.empty() ? Mapping() : std::move(found.front());
}

}  // namespace scpipe
