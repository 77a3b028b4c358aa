#include "pipeline/input/source_reader.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "io/value_sample.hpp"
#include "pipeline/input/piece_reader.hpp"

namespace scpipe {
namespace {

// What the block holds that `content` rules out, or nothing. A file may have been put together from
// parts that were processed differently, and its sample have missed one.
std::string_view contradiction(const Content& content, const ValueTraits& traits,
                               const Block& block) {
  if (traits.negative && content.kind <= ValueKind::logged)
    return "negative values, as after scaling";
  if (content.is_declared) return {};
  if (content.kind == ValueKind::logged && traits.largest >= 2 * kLargestLogged)
    return "values that are too large to be logged";
  if (content.kind != ValueKind::counts || !content.is_whole || !traits.fractional) return {};
  const Judgement found = judge_values(fractional_cells(block), content.log_of_base);
  if (found.kind == ValueKind::counts || found.is_guess) return {};
  return found.kind == ValueKind::logged ? "logged values" : "normalised values";
}

}  // namespace

class SourceReaders::Reader final : public BlockReader {
 public:
  Reader(SourceReaders& all, const Source& source, bool checks_content)
      : all_(all), source_(source), checks_content_(checks_content) {}

  Block read(size_t index, std::span<const uint8_t> wanted, BlockBuilder& builder) override {
    const Input& input = all_.input_;
    const BlockInfo& info = input.my_blocks()[index];
    const ShardPiece& piece =
        *std::ranges::lower_bound(input.my_pieces(), info.shard, {}, &ShardPiece::shard);
    const std::string& key = source_.keys[info.shard];
    const Opened& opened = all_.open(piece, key);
    const Block block = reader_.read({piece, opened.matrix.get(), info.cells, info.entries,
                                      *opened.genes, std::ssize(input.genes().keys), wanted},
                                     builder);
    const std::string_view found =
        checks_content_ ? contradiction(source_.content, builder.traits(), block) : "";
    if (!found.empty()) {
      const int64_t first = piece.rows.begin + info.cells.begin - piece.cells.begin;
      throw UserError(
          "{}: {} was taken to hold {}, but among the cells in rows {} to {} are {}; give every "
          "cell's counts, or leave those cells out",
          piece.file->path().string(), key, source_.content.text(), first,
          first + info.cells.size() - 1, found);
    }
    return block;
  }

 private:
  SourceReaders& all_;
  const Source& source_;
  bool checks_content_;
  PieceReader reader_;
};

std::unique_ptr<BlockReader> SourceReaders::make(int source, bool checks_content) {
  return std::make_unique<Reader>(*this, input_.sources().all[source], checks_content);
}

const SourceReaders::Opened& SourceReaders::open(const ShardPiece& piece, const std::string& key) {
  const std::lock_guard lock(mutex_);
  Opened& opened = opened_[{piece.shard, key}];
  if (opened.genes) return opened;
  const WatchedShard& file = *piece.file;
  const JoinedGenes& genes = input_.genes();
  const bool is_chosen = key == file->matrix_key();
  if (is_chosen) {
    opened.matrix = file->matrix();
  } else {
    opened.matrix = file.guarded([&] { return file->other_matrix(key); });
    opened.matrix->expect(piece.rows);
  }
  if (key == "raw" && !is_chosen) {
    opened.genes = genes.raw_maps[piece.shard];
  } else if (genes.widened_places.empty()) {
    opened.genes = genes.maps[piece.shard];
  } else {
    const GeneMap& own = *genes.maps[piece.shard];
    std::shared_ptr<const GeneMap>& map = widened_[&own];
    if (!map)
      map =
          std::make_shared<GeneMap>(composed(own, opened.matrix->columns(), genes.widened_places));
    opened.genes = map;
  }
  return opened;
}

}  // namespace scpipe
