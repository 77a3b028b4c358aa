#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/block_builder.hpp"
#include "core/communicator.hpp"
#include "core/element.hpp"
#include "core/range.hpp"
#include "pipeline/config/config.hpp"
#include "pipeline/input/cell_names.hpp"
#include "pipeline/input/gene_join.hpp"
#include "pipeline/input/shard_list.hpp"
#include "pipeline/input/sources.hpp"
#include "pipeline/input/watched_shard.hpp"

namespace scpipe {

class SourceReaders;
struct ShardSurvey;

struct ShardInfo {
  std::string name;
  std::filesystem::path path;
  Range cells;  // among all ranks' cells
  std::string matrix_key;
  std::vector<std::string> other_keys;
  Record record;
  std::string fingerprint;
  bool is_library = false;  // as a maker's pipeline writes one for each sample
};

// Rows of one shard that are packed and reduced together. The cut depends on the files alone.
struct BlockInfo {
  int shard = 0;
  Range cells;          // among this rank's cells
  int64_t entries = 0;  // an estimate, where the file doesn't say
  // Best read right after the block before, by the same BlockReader. Never true of a rank's first.
  bool follows_previous = false;
  bool slow_to_decode = false;
};

// What a thread needs beside a block that is slow to decode.
constexpr int64_t kDecoderBytes = 32'000'000;

// Reads this rank's blocks on one thread, with at most one shard open.
class BlockReader {
 public:
  virtual ~BlockReader() = default;
  // The block in `builder`'s memory, with genes numbered as in var. `wanted` has a byte for each of
  // its rows; the others come out empty. A bad value is a UserError that names the file and the
  // cell, and so is a file that has changed or gone since it was opened.
  virtual Block read(size_t block, std::span<const uint8_t> wanted, BlockBuilder& builder) = 0;
};

// Some cells of the shards that an Input has found.
struct Selection {
  ShardList list;
  std::vector<RowList> rows;  // for each shard; null for all
};

// All shards as one matrix. Each rank holds a run of consecutive blocks, so of consecutive cells,
// with about the same number of entries; a rank may hold none.
class Input {
 public:
  // Collective. Finds and surveys the shards, joins their genes, shares out the blocks and reads
  // obs, and of the matrices only samples. Cell names are read in the background from here on.
  // That is left out without `reads_names`, for one that is only there to select from.
  Input(const InputConfig& config, Communicator& ranks, bool reads_names = true,
        std::optional<Selection> selection = {});
  ~Input();

  const std::vector<ShardInfo>& shards() const { return shards_; }
  // Every file that is read, sample sheet and gene table included.
  std::vector<std::filesystem::path> files() const { return files_; }
  int64_t total_cells() const { return rank_starts_.back(); }
  // With those that a selection left out.
  int64_t stored_cells() const { return stored_cells_; }
  Selection select(std::vector<RowList> rows) const { return {selection_.list, std::move(rows)}; }
  int64_t total_entries() const { return total_entries_; }
  int64_t total_blocks() const { return total_blocks_; }
  bool has_matrix() const { return has_matrix_; }
  const Sources& sources() const { return sources_; }
  // Its var is empty once that has been taken.
  const JoinedGenes& genes() const { return genes_; }
  // Those of the chosen matrix.
  int64_t gene_count() const { return gene_count_; }
  // What sorting this rank's rows takes of scratch.
  int64_t scratch_bytes() const;
  Range my_cells() const { return {rank_starts_[ranks_.rank()], rank_starts_[ranks_.rank() + 1]}; }
  const std::vector<BlockInfo>& my_blocks() const { return blocks_; }

  // Collective. These keys of the first shard's uns["scpipe"], where it has them.
  Mapping first_record(const std::vector<std::string>& keys) const;

  // These three hand over what they return, so call each once.
  // This rank's rows, without an index. Kinds, types and categories are the same on every rank.
  Table take_obs() { return std::move(obs_); }
  // All genes, with unique names, and those that only raw has if a source is raw. The same on
  // every rank.
  Table take_var() { return std::move(genes_.var); }
  // Collective. This rank's rows, unique within each output file.
  Strings take_cell_names(bool one_file_per_shard) {
    return std::move(names_->final_names(one_file_per_shard, ranks_));
  }
  // Collective. The same before they are taken.
  const Strings& cell_names(bool one_file_per_shard) {
    return names_->final_names(one_file_per_shard, ranks_);
  }

  // The columns of take_obs() and take_var() that stages may read but the output leaves out, unless
  // a stage has written one of that name.
  const std::vector<std::string>& dropped_obs() const { return dropped_obs_; }
  const std::vector<std::string>& dropped_var() const { return dropped_var_; }
  // The most memory that the names will have needed at once, estimated from a sample.
  int64_t cell_name_bytes() const { return names_->peak_bytes(); }

  // For reading what else the shards hold.
  const std::vector<ShardPiece>& my_pieces() const { return pieces_; }

  // Thread-safe. Every source is cut into the same blocks. With `checks_content`, values that belie
  // what the sample showed are a UserError.
  std::unique_ptr<BlockReader> block_reader(int source, bool checks_content) const;

 private:
  void partition(const std::vector<ShardSurvey>& surveys);
  void open_pieces(const std::vector<ShardSurvey>& surveys);
  void join(const std::vector<ShardSurvey>& surveys);

  InputConfig config_;
  Communicator& ranks_;
  Selection selection_;
  std::vector<ShardInfo> shards_;
  std::vector<std::filesystem::path> files_;
  bool has_matrix_ = false;
  int64_t total_entries_ = 0, total_blocks_ = 0, gene_count_ = 0, stored_cells_ = 0;
  std::vector<int64_t> rank_starts_;
  std::vector<BlockInfo> blocks_;
  std::vector<ShardPiece> pieces_;
  JoinedGenes genes_;
  Table obs_;
  std::vector<std::string> dropped_obs_, dropped_var_;
  std::optional<CellNames> names_;
  Sources sources_;
  std::unique_ptr<SourceReaders> readers_;
};

}  // namespace scpipe
