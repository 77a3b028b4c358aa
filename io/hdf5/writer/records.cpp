#include "io/hdf5/writer/records.hpp"

#include <cstring>
#include <map>

#include "core/parallel.hpp"
#include "io/hdf5/writer/hdf5_objects.hpp"
#include "io/hdf5/writer/heap_writer.hpp"

namespace scpipe::output {
namespace {

size_t stored_width(const Column& field) {
  return field.kind == Column::Kind::numeric ? size_of(field.values.type) : kReferenceBytes;
}

void add_views(const Strings& strings, Range rows, std::vector<std::string_view>& views) {
  for (int64_t row = rows.begin; row < rows.end; ++row) views.push_back(strings[row]);
}

// With a constant width, the copy is one move.
template <size_t kWidth = kReferenceBytes>
void interleave(size_t width, const auto& value_at, int64_t rows, std::byte* to, size_t stride) {
  if (width == kWidth) {
    for (int64_t row = 0; row < rows; ++row) std::memcpy(to + row * stride, value_at(row), kWidth);
  } else if constexpr (kWidth > 1) {
    interleave<kWidth / 2>(width, value_at, rows, to, stride);
  }
}

}  // namespace

void write_records(const Routes& routes, size_t file, const NewNode& node, int threads) {
  const Table& fields = std::get<NewNode::Compound>(node.content).fields;
  int64_t address = 0;
  routes.owned.with_file(file,
                         [&](hid_t handle) { address = lay_out_records(handle, node, fields); });

  size_t record_bytes = 0;
  std::map<const Column*, std::vector<std::byte>> of_categories;
  for (const auto& [name, column] : fields.columns) {
    record_bytes += stored_width(*column);
    if (!column->categories || of_categories.contains(column->categories.get())) continue;
    std::vector<std::string_view> views;
    add_views(column->categories->text, {0, std::ssize(*column->categories)}, views);
    of_categories[column->categories.get()] =
        write_to_heap(views, file, routes.owned, routes.staging);
  }

  const int64_t all_rows = std::ssize(*fields.columns.at(0).column);
  const auto step = static_cast<int64_t>(divide_up(size_t{1} << 21, record_bytes));
  parallel_for(divide_up(all_rows, step), threads, [&](size_t part, int) {
    const int64_t first = static_cast<int64_t>(part) * step;
    const Range rows{first, std::min(all_rows, first + step)};
    std::vector<std::string_view> views;
    for (const auto& [name, column] : fields.columns) {
      if (column->kind == Column::Kind::text) add_views(column->text, rows, views);
    }
    const std::vector<std::byte> references =
        write_to_heap(views, file, routes.owned, routes.staging);
    const std::byte* next_text = references.data();

    std::vector<std::byte> records(rows.size() * record_bytes);
    std::byte* to = records.data();
    for (const Table::Entry& field : fields.columns) {
      const Column& column = *field.column;
      const size_t width = stored_width(column);
      if (column.categories) {
        const std::byte* of_code = of_categories.at(column.categories.get()).data();
        const int32_t* codes = column.values.as<int32_t>().data() + first;
        interleave(
            width, [=](int64_t row) { return of_code + codes[row] * width; }, rows.size(), to,
            record_bytes);
      } else {
        const std::byte* values = column.kind == Column::Kind::text
                                      ? std::exchange(next_text, next_text + rows.size() * width)
                                      : column.values.bytes.data() + first * width;
        interleave(
            width, [=](int64_t row) { return values + row * width; }, rows.size(), to,
            record_bytes);
      }
      to += width;
    }
    routes.staging.write(file, address + first * static_cast<int64_t>(record_bytes), records);
  });
}

}  // namespace scpipe::output
