#include "io/zarr/writer/store_sink.hpp"

#include <climits>
#include <deque>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "core/wire.hpp"
#include "io/files/encoding.hpp"
#include "io/zarr/writer/array_writer.hpp"

namespace scpipe::zarr {
namespace {

namespace fs = std::filesystem;
using output::NewNode;

// numpy's records hold text of a fixed length.
void write_records(const Destination& to, const NewNode& node, const Table& fields) {
  const int64_t rows = std::ssize(*fields.columns.at(0).column);
  std::map<const Column*, std::vector<std::string>> texts;
  std::map<const Column*, size_t> widths;
  nlohmann::json types = nlohmann::json::array();
  size_t record_bytes = 0;
  const auto list_of = [](const Column& column) {
    return column.categories ? column.categories.get() : &column;
  };
  for (const auto& [name, column] : fields.columns) {
    const Column* list = list_of(*column);
    const bool is_text = list->kind == Column::Kind::text;
    if (widths.emplace(list, is_text ? sizeof(char32_t) : size_of(list->values.type)).second) {
      for (size_t i = 0; i < list->text.size(); ++i) {
        widths[list] =
            std::max(widths[list], texts[list].emplace_back(to_utf32(list->text[i])).size());
      }
    }
    const nlohmann::json text{{"name", "fixed_length_utf32"},
                              {"configuration", {{"length_bytes", widths[list]}}}};
    types.push_back(
        {{"name", name}, {"data_type", is_text ? text : type_named(list->values.type)}});
    record_bytes += widths[list];
  }
  ArrayWriter array(to, node, {rows}, {{"name", "struct"}, {"configuration", {{"fields", types}}}},
                    record_bytes);
  array.write_metadata();
  const auto step = static_cast<int64_t>(divide_up(size_t{1} << 22, record_bytes));
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t count = std::min(step, rows - first);
    Bytes records(count * record_bytes);
    size_t offset = 0;
    for (const auto& [name, column] : fields.columns) {
      const Column* list = list_of(*column);
      const size_t width = widths[list];
      const std::vector<std::string>* own =
          list->kind == Column::Kind::text ? &texts[list] : nullptr;
      for (int64_t row = first; row < first + count; ++row) {
        const size_t place = column->categories ? column->values.as<int32_t>()[row] : row;
        const auto value =
            own != nullptr
                ? std::as_bytes(std::span((*own)[place]))
                : std::span<const std::byte>(list->values.bytes).subspan(place * width, width);
        std::ranges::copy(value, &records[(row - first) * record_bytes + offset]);
      }
      offset += width;
    }
    array.add(first, records);
  }
}

// An array in each store.
struct StoreRows final : output::NumberRows, output::TextRows {
  explicit StoreRows(const output::RowLayout& of_rows) : layout(of_rows) {}

  void write(size_t file, int64_t first_row, TypedSpan values) override {
    std::vector<std::byte> room;
    if (values.size > 0) arrays[file]->add(first_row, output::stored_as(types[file], values, room));
  }
  void write(size_t file, const Strings& strings) override {
    const Range rows = layout.local_rows(file);
    if (!rows.empty())
      arrays[file]->add(layout.rows().mine[file].begin, strings,
                        {rows.begin * width, rows.end * width});
  }

  const output::RowLayout& layout;
  int64_t width = 1;
  std::vector<DType> types;
  std::vector<std::unique_ptr<ArrayWriter>> arrays;  // null where this rank has no part
};

class StoreSink final : public output::Sink {
 public:
  StoreSink(output::StagedFiles files, const std::vector<int64_t>& rows_per_file, bool gzip,
            int threads, Communicator& ranks)
      : Sink(rows_per_file, true, threads, ranks), files_(files), gzip_(gzip) {}

  output::NumberRows& add_numbers(const NewNode& node, std::vector<int64_t> shape,
                                  output::Spread rows, std::vector<DType> types) override {
    return add(node, std::move(shape), rows, std::move(types));
  }
  output::TextRows& add_text(const NewNode& node, std::vector<int64_t> shape) override {
    return add(node, std::move(shape), layout_.rows(), {});
  }

  void lay_out(const std::function<std::vector<NewNode>(size_t)>& parents) override {
    for (size_t file = 0; file < layout_.files(); ++file) {
      for (const NewNode& node : layout_.owns(file) ? parents(file) : std::vector<NewNode>())
        write_whole(file, node);
    }
  }

  void write_whole(size_t file, const NewNode& node) override {
    check_name(node.path);
    const Destination to = destination(file);
    if (const auto* numbers = std::get_if<NewNode::Numbers>(&node.content)) {
      ArrayWriter array(to, node, numbers->shape, type_named(numbers->stored_type),
                        size_of(numbers->stored_type));
      array.write_metadata();
      std::vector<std::byte> room;
      array.add(0, output::stored_as(numbers->stored_type, numbers->values, room));
    } else if (const auto* text = std::get_if<NewNode::Text>(&node.content)) {
      ArrayWriter array(to, node, text->shape, "string", 0);
      array.write_metadata();
      array.add(0, *text->strings, {0, std::ssize(*text->strings)});
    } else if (const auto* compound = std::get_if<NewNode::Compound>(&node.content)) {
      write_records(to, node, compound->fields);
    } else if (const auto* link = std::get_if<NewNode::Link>(&node.content)) {
      const std::lock_guard lock(mutex_);
      links_.emplace_back(file, link->target, node.path);
    } else if (std::holds_alternative<NewNode::Null>(node.content)) {
      ArrayWriter(to, node, {}, "bool", 1).write_metadata();
    } else {
      to.write_metadata(node, {{"node_type", "group"}});
    }
  }

  void close(const std::string& scaffold) override {
    finish_shared_chunks();
    ranks_.barrier();
    for (const auto& [file, target, path] : links_) {
      const fs::path from = files_.staged(file) / target, to = files_.staged(file) / path;
      std::error_code error;
      fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::create_hard_links, error);
      // Some file systems have no hard links.
      if (error)
        fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::skip_existing, error);
      if (error) fail_to_write(files_.shown(file), error.value());
    }
    for (size_t file = 0; file < layout_.files(); ++file) {
      if (layout_.owns(file)) fs::remove_all(files_.staged(file) / scaffold);
      if (layout_.owns(file) || layout_.is_guest(file)) files_.note_written(file);
    }
    ranks_.barrier();
  }

 private:
  struct Unfinished {
    size_t file = 0;
    ArrayWriter::Piece piece;

    static auto wired(auto& self) { return std::tie(self.file, self.piece); }
  };

  Destination destination(size_t file) const {
    return {files_.staged(file), files_.shown(file), gzip_, files_.syncs()};
  }

  // Every part of a path becomes a folder.
  void check_name(const std::string& path) const {
    for (const fs::path& part : fs::path(path)) {
      const std::string& name = part.native();
      if (name != ".." && name != "zarr.json" && !contains(name, '\\') && name.size() <= NAME_MAX)
        continue;
      throw UserError(
          "can't write {}: zarr has no room for the name '{}' in {}; rename it, or write h5ad",
          files_.shown(0), name, path);
    }
  }

  StoreRows& add(const NewNode& node, std::vector<int64_t> shape, const output::Spread& rows,
                 std::vector<DType> types) {
    check_name(node.path);
    StoreRows& made = arrays_.emplace_back(layout_);
    made.width = row_size(shape);
    made.types = std::move(types);
    made.arrays.resize(layout_.files());
    for (size_t file = 0; file < layout_.files(); ++file) {
      if (!layout_.owns(file) && !layout_.is_guest(file)) continue;
      shape[0] = rows.totals[file];
      const bool is_text = made.types.empty();
      made.arrays[file] =
          std::make_unique<ArrayWriter>(destination(file), NewNode{node.path, node.attributes},
                                        shape, is_text ? "string" : type_named(made.types[file]),
                                        is_text ? 0 : size_of(made.types[file]));
      if (layout_.owns(file)) made.arrays[file]->write_metadata();
    }
    return made;
  }

  // Where two ranks' rows meet, the store's owner gets the pieces. An array at a time, to hold few.
  void finish_shared_chunks() {
    for (const StoreRows& array : arrays_) {
      const auto& writers = array.arrays;
      std::vector<std::vector<Unfinished>> for_ranks(ranks_.size());
      for (size_t file = 0; file < layout_.files(); ++file) {
        if (!layout_.is_guest(file)) continue;
        for (ArrayWriter::Piece& piece : writers[file]->take_unfinished()) {
          for_ranks[layout_.owner(file)].push_back({file, std::move(piece)});
        }
      }
      for (const Bytes& sent :
           ranks_.all_to_all(mapped(for_ranks, [](const auto& list) { return to_bytes(list); }))) {
        for (Unfinished& one : from_bytes<std::vector<Unfinished>>(sent))
          writers[one.file]->add(std::move(one.piece));
      }
      for (const auto& writer : writers) {
        if (writer && !writer->take_unfinished().empty())
          throw std::logic_error("not every row of an array was written");
      }
    }
  }

  output::StagedFiles files_;
  bool gzip_;
  std::deque<StoreRows> arrays_;
  std::mutex mutex_;
  std::vector<std::tuple<size_t, std::string, std::string>> links_;
};

}  // namespace

output::SinkMaker store_sink(output::StagedFiles files, bool gzip, int threads,
                             Communicator& ranks) {
  if (ranks.min(files.is_visible() ? 1 : 0) == 0) {
    throw UserError(
        "can't write {}: every rank writes its own chunks, and some don't see that folder; "
        "choose a shared one, or write h5ad",
        files.shown(0));
  }
  return [=, &ranks](const std::vector<int64_t>& rows_per_file) {
    return std::make_unique<StoreSink>(files, rows_per_file, gzip, threads, ranks);
  };
}

}  // namespace scpipe::zarr
