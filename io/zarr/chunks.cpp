#include "io/zarr/chunks.hpp"

#include <cstring>

namespace scpipe::zarr {
namespace {

using Chunk = std::span<const std::byte>;

constexpr size_t kWord = sizeof(uint32_t);
constexpr size_t kLargestTextChunk = size_t{1} << 30;
// zstd's is about 32,000, and the others' are less.
constexpr size_t kLargestChunkRatio = 40'000;

uint32_t word_at(Chunk bytes) {
  uint32_t word = 0;
  std::memcpy(&word, bytes.data(), kWord);
  return word;
}

Chunk without_checksum(Chunk bytes) {
  if (bytes.size() < kWord) return {};
  const Chunk rest = bytes.first(bytes.size() - kWord);
  return codecs::crc32c(rest) == word_at(bytes.last(kWord)) ? rest : Chunk();
}

Chunk expanded(codecs::Codec codec, Chunk from, size_t size, Buffer& buffer) {
  // numcodecs puts the size before a bare block.
  if (codec == codecs::Codec::lz4) from = from.subspan(std::min(kWord, from.size()));
  constexpr size_t kSlack = 64, kUsualRatio = 16;  // the first is for checksums
  const size_t most =
      std::min(size > 0 ? size + kSlack : kLargestTextChunk, from.size() * kLargestChunkRatio);
  for (size_t room = size > 0 ? most : std::min(most, kUsualRatio * from.size());;
       room = std::min(4 * room, most)) {
    std::byte* to = buffer.room_for(room);
    const size_t found = codecs::expand(codec, from, {to, room});
    if (found > 0 || room == most) return {to, found};
  }
}

// Steps through a box in C order. Returns false after its last place.
bool step_through(std::vector<int64_t>& place, std::span<const Range> box) {
  for (size_t axis = box.size(); axis-- > 0;) {
    if (++place[axis] < box[axis].end) return true;
    place[axis] = box[axis].begin;
  }
  return false;
}

}  // namespace

Chunk decode(std::span<const Step> steps, Chunk stored, size_t size, std::array<Buffer, 2>& room) {
  size_t turn = 0;
  for (auto step = steps.rbegin(); step != steps.rend() && !stored.empty(); ++step) {
    stored = step->codec ? expanded(*step->codec, stored, size, room.at(turn++ % 2))
                         : without_checksum(stored);
  }
  return size == 0 || stored.size() == size ? stored : Chunk();
}

std::optional<std::vector<std::string_view>> split_strings(Chunk chunk, int64_t count) {
  if (chunk.size() / kWord <= static_cast<size_t>(count) || word_at(chunk) != count) return {};
  chunk = chunk.subspan(kWord);
  std::vector<std::string_view> strings(count);
  for (std::string_view& text : strings) {
    if (chunk.size() < kWord || word_at(chunk) > chunk.size() - kWord) return {};
    text = {reinterpret_cast<const char*>(chunk.data()) + kWord, word_at(chunk)};
    chunk = chunk.subspan(kWord + text.size());
  }
  return strings;
}

void ChunkReader::damaged(std::string_view fault) const {
  tree::report_damage(array_->store, fmt::format("{}/{} {}", array_->key, name_, fault));
}

void ChunkReader::open(const std::string& name, int64_t chunks) {
  if (name == name_) return;
  const Metadata& array = array_->metadata;
  const std::filesystem::path path = array_->store / array_->key / name;
  name_.clear();
  file_.reset();
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) {
    if (array_->needs_every_file) {
      throw UserError(
          "{} lacks the chunk {}/{}; copy or download it again. If its writer left the chunk out "
          "since it holds only zeros, set input.empty_chunks: true",
          array_->store.string(), array_->key, name);
    }
    name_ = name;
    return;
  }
  name_ = name;
  if (!error && !is_regular_file(status)) damaged("is no file");
  file_ = File::open_to_read(path);
  index_ = {0, static_cast<uint64_t>(file_->size())};
  if (!array.is_sharded) return;
  const size_t bytes = 2 * chunks * sizeof(uint64_t) + (array.index_has_checksum ? kWord : 0);
  if (bytes > index_[1]) damaged("is too short for its index");
  const std::span index(stored_.room_for(bytes), bytes);
  file_->read(array.index_is_first ? 0 : static_cast<int64_t>(index_[1] - bytes), index);
  if (array.index_has_checksum && without_checksum(index).empty()) {
    damaged("has an index that fails its checksum");
  }
  index_.resize(2 * chunks);
  std::memcpy(index_.data(), index.data(), 2 * chunks * sizeof(uint64_t));
}

void ChunkReader::load(const std::vector<int64_t>& place) {
  if (place_ == place) return;
  const Metadata& array = array_->metadata;
  place_.reset();
  chunk_ = {};
  strings_.clear();
  std::vector<int64_t> shard(place.size());
  int64_t within = 0, chunks = 1;
  for (size_t axis = 0; axis < place.size(); ++axis) {
    const int64_t along = array.shard_shape[axis] / array.chunk_shape[axis];
    shard[axis] = place[axis] / along;
    within = within * along + place[axis] % along;
    chunks *= along;
  }
  open(array.file_at(shard), chunks);
  if (file_ && (index_[2 * within] & index_[2 * within + 1]) != UINT64_MAX) {
    const uint64_t offset = index_[2 * within], size = index_[2 * within + 1];
    const auto room = static_cast<uint64_t>(file_->size());
    const size_t expected = array.values_in_a_chunk() * array.type.size;
    if (offset > room || size > room - offset || size > 2 * expected + kLargestTextChunk) {
      damaged("has a chunk that doesn't fit it");
    }
    const std::span stored(stored_.room_for(size), size);
    file_->read(static_cast<int64_t>(offset), stored);
    chunk_ = decode(array.steps, stored, expected, room_);
    if (chunk_.empty()) damaged("can't be decoded, or fails its checksum");
    if (array.type.form == DataType::Form::utf8) {
      auto strings = split_strings(chunk_, array.values_in_a_chunk());
      if (!strings) damaged("doesn't hold the strings that it should");
      strings_ = std::move(*strings);
    }
  }
  place_ = place;
}

void ChunkReader::for_each_run(Range rows, Range columns,
                               const std::function<void(const Run&)>& take) {
  const Metadata& array = array_->metadata;
  const size_t axes = array.shape.size();
  if (axes == 0) {
    load({});
    return take({.count = 1});
  }
  std::vector<Range> wanted, grid, part(axes);
  std::vector<int64_t> place, strides(axes), at(axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    const Range range = axis == 0 ? rows : (axes == 2 ? columns : Range{0, array.shape[axis]});
    if (range.empty()) return;
    if (range.begin < 0 || range.end > array.shape[axis]) damaged("is shorter than it should be");
    wanted.push_back(range);
    grid.push_back(
        {range.begin / array.chunk_shape[axis], divide_up(range.end, array.chunk_shape[axis])});
    place.push_back(grid.back().begin);
  }
  for (int64_t i = 0, stride = 1; i < std::ssize(strides); ++i) {
    const size_t axis = array.is_transposed ? i : axes - 1 - i;
    strides[axis] = std::exchange(stride, stride * array.chunk_shape[axis]);
  }
  do {
    load(place);
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t first = place[axis] * array.chunk_shape[axis];
      part[axis] = {std::max(first, wanted[axis].begin),
                    std::min(first + array.chunk_shape[axis], wanted[axis].end)};
      at[axis] = part[axis].begin;
    }
    do {
      Run run{.stride = strides.back(), .count = part.back().size()};
      for (size_t axis = 0; axis < axes; ++axis) {
        run.in_chunk += at[axis] % array.chunk_shape[axis] * strides[axis];
        run.in_result = run.in_result * wanted[axis].size() + at[axis] - wanted[axis].begin;
      }
      take(run);
    } while (step_through(at, std::span(part).first(axes - 1)));
  } while (step_through(place, grid));
}

}  // namespace scpipe::zarr
