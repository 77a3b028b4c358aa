#include "io/hdf5/writer/row_dataset.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/file.hpp"
#include "io/hdf5/writer/hdf5_objects.hpp"
#include "io/hdf5/writer/heap_writer.hpp"

namespace scpipe::output {
namespace {

constexpr size_t kMostPendingBytes = size_t{4} << 20;
constexpr size_t kConvertedAtOnce = size_t{1} << 18;
constexpr int64_t kStringsAtOnce = int64_t{1} << 16;

}  // namespace

RowDataset::RowDataset(const Routes& routes, size_t id, const NewNode& node,
                       std::vector<int64_t> shape, Spread rows)
    : routes_(routes),
      id_(id),
      node_{node.path, node.attributes},
      shape_(std::move(shape)),
      row_size_(row_size(shape_)),
      rows_(std::move(rows)) {}

std::vector<int64_t> RowDataset::shape_in(size_t file) const {
  std::vector<int64_t> shape = shape_;
  shape.at(0) = rows_.totals[file];
  return shape;
}

void RowDataset::check_complete() const {
  int64_t elements = 0;
  for (const Range rows : rows_.mine) elements += rows.size() * row_size_;
  if (elements_written_ != elements) {
    throw std::logic_error("not every row of " + node_.path + " was written once");
  }
}

NumberDataset::NumberDataset(const Routes& routes, size_t id, const NewNode& node,
                             std::vector<int64_t> shape, Spread rows, std::vector<DType> types)
    : RowDataset(routes, id, node, std::move(shape), std::move(rows)),
      types_(std::move(types)),
      addresses_(types_.size()),
      packers_(types_.size()) {}

bool NumberDataset::is_deflated(size_t file) const {
  return routes_.gzip && is_worth_deflating(types_[file], shape_in(file));
}

int64_t NumberDataset::row_bytes(size_t file) const {
  return row_size_ * static_cast<int64_t>(size_of(types_[file]));
}

int64_t NumberDataset::lay_out(hid_t handle, size_t file) {
  if (!is_deflated(file)) {
    const int64_t address = lay_out_contiguous(handle, node_, types_[file], shape_in(file));
    File::open_to_write(routes_.staging.staged(file), routes_.staging.shown(file))
        .allocate(address, rows_.totals[file] * row_bytes(file));
    return address;
  }
  lay_out_chunked(handle, node_, types_[file], shape_in(file));
  return 0;
}

void NumberDataset::locate(size_t file, int64_t address) {
  addresses_[file] = address;
  if (!is_deflated(file)) return;
  packers_[file] = std::make_unique<ChunkPacker>(
      rows_.totals[file] * row_bytes(file),
      rows_per_chunk(types_[file], shape_in(file)) * row_bytes(file),
      [this, file](int64_t chunk, std::span<const std::byte> deflated) {
        route_chunk(file, chunk, deflated);
      });
}

void NumberDataset::write(size_t file, int64_t first_row, TypedSpan values) {
  int64_t offset = first_row * row_bytes(file);
  const size_t step = values.type == types_[file] ? values.size : kConvertedAtOnce;
  std::vector<std::byte> room;
  for (size_t first = 0; first < values.size; first += step) {
    const std::span<const std::byte> bytes =
        stored_as(types_[file], values.slice(first, std::min(step, values.size - first)), room);
    route(file, offset, bytes);
    offset += std::ssize(bytes);
  }
  elements_written_ += static_cast<int64_t>(values.size);
}

void NumberDataset::route(size_t file, int64_t offset, std::span<const std::byte> bytes) {
  const bool owner = routes_.layout.owns(file);
  ChunkPacker* packer = packers_[file].get();
  if (packer == nullptr) {
    if (!owner && !routes_.shared_writes) return hold(file, offset, bytes);
    return routes_.staging.write(file, addresses_[file] + offset, bytes);
  }
  if (owner) return packer->add(offset, bytes);

  // A guest deflates the chunks that are wholly its own; the owner assembles the others.
  const int64_t chunk = packer->chunk_bytes();
  const Range mine = rows_.mine[file];
  const auto within = [&](int64_t position) {
    return std::clamp<int64_t>(position - offset, 0, std::ssize(bytes));
  };
  const int64_t begin = within(divide_up(mine.begin * row_bytes(file), chunk) * chunk);
  const int64_t end = std::max(begin, within(mine.end * row_bytes(file) / chunk * chunk));
  hold(file, offset, bytes.first(begin));
  packer->add(offset + begin, bytes.subspan(begin, end - begin));
  hold(file, offset + end, bytes.subspan(end));
}

void NumberDataset::route_chunk(size_t file, int64_t chunk, std::span<const std::byte> deflated) {
  if (!routes_.layout.owns(file)) {
    return routes_.pending.hold(file, {PendingWrite::Kind::chunk, id_, chunk}, deflated);
  }
  const int64_t first_row = chunk * packers_[file]->chunk_bytes() / row_bytes(file);
  routes_.owned.with_dataset(
      file, node_.path, [&](hid_t dataset) { write_deflated_chunk(dataset, first_row, deflated); });
}

void NumberDataset::hold(size_t file, int64_t offset, std::span<const std::byte> bytes) {
  for (size_t first = 0; first < bytes.size(); first += kMostPendingBytes) {
    routes_.pending.hold(file,
                         {PendingWrite::Kind::bytes, id_, offset + static_cast<int64_t>(first)},
                         bytes.subspan(first, std::min(kMostPendingBytes, bytes.size() - first)));
  }
}

void NumberDataset::receive(size_t file, const PendingWrite& piece,
                            std::span<const std::byte> content) {
  if (piece.kind == PendingWrite::Kind::chunk) {
    route_chunk(file, piece.position, content);
  } else {
    route(file, piece.position, content);
  }
}

int64_t TextDataset::lay_out(hid_t handle, size_t file) {
  return addresses_[file] = lay_out_text(handle, node_, shape_in(file));
}

void TextDataset::write(size_t file, const Strings& strings) {
  const Range rows = routes_.layout.local_rows(file);
  if (row_size_ == 0) return;
  std::string terminated;
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t first = row;
    terminated.clear();
    for (; row < rows.end && (row - first) * row_size_ < kStringsAtOnce &&
           terminated.size() < kMostPendingBytes;
         ++row) {
      for (int64_t i = row * row_size_; i < (row + 1) * row_size_; ++i) {
        terminated.append(strings[i]).push_back('\0');
      }
    }
    const int64_t position = routes_.layout.row_in_file(file, first);
    if (routes_.layout.owns(file)) {
      store(file, position, terminated);
    } else {
      routes_.pending.hold(file, {PendingWrite::Kind::text, id_, position},
                           std::as_bytes(std::span(terminated)));
    }
  }
  elements_written_ += rows.size() * row_size_;
}

void TextDataset::receive(size_t file, const PendingWrite& piece,
                          std::span<const std::byte> content) {
  store(file, piece.position, {reinterpret_cast<const char*>(content.data()), content.size()});
}

void TextDataset::store(size_t file, int64_t first_row, std::string_view terminated) {
  std::vector<std::string_view> strings;
  for (size_t begin = 0; begin < terminated.size(); begin += strings.back().size() + 1) {
    strings.push_back(terminated.substr(begin, terminated.find('\0', begin) - begin));
  }
  routes_.staging.write(file,
                        addresses_.at(file) + first_row * row_size_ * int64_t{kReferenceBytes},
                        write_to_heap(strings, file, routes_.owned, routes_.staging));
}

}  // namespace scpipe::output
