#include "core/wire.hpp"

#include <stdexcept>
#include <utility>

namespace scpipe {
namespace {

// Makes `value` hold a default of its alternative number `index`.
template <typename... Alternatives>
void choose(std::variant<Alternatives...>& value, size_t index) {
  size_t position = 0;
  ((position++ == index ? void(value.template emplace<Alternatives>()) : void()), ...);
}

}  // namespace

void Packer::put_bytes(const void* data, size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  bytes_.insert(bytes_.end(), first, first + size);
}

void Unpacker::get_bytes(void* data, size_t size) {
  if (size > rest_.size()) throw std::logic_error("a message between ranks ends too soon");
  if (size > 0) std::memcpy(data, rest_.data(), size);
  rest_ = rest_.subspan(size);
}

size_t Unpacker::get_count(size_t element_bytes) {
  size_t count = 0;
  get(count);
  if (count > rest_.size() / element_bytes) {
    throw std::logic_error("a message between ranks claims more than it holds");
  }
  return count;
}

void Packer::put(const std::string& text) {
  put(text.size());
  put_bytes(text.data(), text.size());
}

void Unpacker::get(std::string& text) {
  text.resize(get_count(1));
  get_bytes(text.data(), text.size());
}

void Packer::put(const std::filesystem::path& path) {
  put(path.native());
}

void Unpacker::get(std::filesystem::path& path) {
  std::string text;
  get(text);
  path = std::move(text);
}

void Packer::put(const Strings& strings) {
  (*this)(strings.characters(), strings.ends());
}

void Unpacker::get(Strings& strings) {
  std::string characters;
  std::vector<uint64_t> ends;
  (*this)(characters, ends);
  strings = Strings(std::move(characters), std::move(ends));
}

void Packer::put(const Column& column) {
  (*this)(column.kind, column.values, column.text, column.nullable, column.missing, column.ordered);
  if (column.kind == Column::Kind::categorical) put(*column.categories);
}

void Unpacker::get(Column& column) {
  (*this)(column.kind, column.values, column.text, column.nullable, column.missing, column.ordered);
  if (column.kind != Column::Kind::categorical) return;
  auto categories = std::make_shared<Column>();
  get(*categories);
  column.categories = std::move(categories);
}

void Packer::put(const Table& table) {
  (*this)(table.index_name, table.index, table.columns.size());
  for (const Table::Entry& entry : table.columns) (*this)(entry.name, *entry.column);
}

void Unpacker::get(Table& table) {
  (*this)(table.index_name, table.index);
  table.columns.resize(get_count(1));
  for (Table::Entry& entry : table.columns) {
    entry.column = std::make_shared<Column>();
    (*this)(entry.name, *entry.column);
  }
}

void Packer::put(const Element& element) {
  put(element.value.index());
  if (element.value.index() != 0) std::visit(*this, element.value);
}

void Unpacker::get(Element& element) {
  size_t index = 0;
  get(index);
  choose(element.value, index);
  if (index != 0) std::visit(*this, element.value);
}

}  // namespace scpipe
