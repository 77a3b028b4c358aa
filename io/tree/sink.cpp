#include "io/tree/sink.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "core/parallel.hpp"

namespace scpipe::output {
namespace {

template <typename From>
void convert(std::span<const From> values, DType type, std::byte* converted) {
  with_type(type, [&](auto zero) {
    using To = decltype(zero);
    std::transform(values.begin(), values.end(), reinterpret_cast<To*>(converted),
                   [](From value) { return static_cast<To>(value); });
  });
}

using Tasks = std::vector<std::function<void()>>;

constexpr int64_t kTaskBytes = int64_t{4} << 20;

// Returns the whole pages of written values to the system, long before their array is freed.
void discard(TypedSpan values) {
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const size_t skipped = (page - reinterpret_cast<uintptr_t>(values.data) % page) % page;
  if (values.bytes() < skipped + page) return;
  madvise(static_cast<std::byte*>(const_cast<void*>(values.data)) + skipped,
          (values.bytes() - skipped) / page * page, MADV_DONTNEED);
}

void plan_rows(const NewNode::Numbers& numbers, NumberRows& dataset, const RowLayout& layout,
               size_t file, Tasks& tasks) {
  const int64_t width = row_size(numbers.shape);
  if (width == 0) return;
  const int64_t step =
      divide_up(kTaskBytes, width * static_cast<int64_t>(size_of(numbers.values.type)));
  const Range rows = layout.local_rows(file);
  for (int64_t row = rows.begin; row < rows.end; row += step) {
    const TypedSpan values =
        numbers.values.slice(row * width, std::min(step, rows.end - row) * width);
    tasks.emplace_back([&numbers, &dataset, file, values, first = layout.row_in_file(file, row)] {
      dataset.write(file, first, values);
      if (numbers.disposable) discard(values);
    });
  }
}

void check_rows(const NewNode& node, const std::vector<int64_t>& shape, size_t elements,
                int64_t rows) {
  if (static_cast<int64_t>(elements) != rows * row_size(shape)) {
    throw std::logic_error(node.path + " doesn't have this rank's number of rows");
  }
}

}  // namespace

std::span<const std::byte> stored_as(DType type, TypedSpan values, std::vector<std::byte>& room) {
  if (values.type == type) return {static_cast<const std::byte*>(values.data), values.bytes()};
  room.resize(values.size * size_of(type));
  if (values.type == DType::i32) {
    convert(values.as<int32_t>(), type, room.data());
  } else if (values.type == DType::i64) {
    convert(values.as<int64_t>(), type, room.data());
  } else {
    throw std::logic_error("values to be written don't have the declared type");
  }
  return room;
}

void Sink::write(const std::vector<NewNode>& nodes) {
  std::vector<NewNode> groups;
  std::vector<const NewNode*> whole;
  std::vector<std::pair<const NewNode::Numbers*, NumberRows*>> number_rows;
  std::vector<std::pair<const Strings*, TextRows*>> text_rows;
  for (const NewNode& node : nodes) {
    if (std::holds_alternative<NewNode::Group>(node.content)) {
      groups.push_back(node);
    } else if (!node.by_rows) {
      whole.push_back(&node);
    } else if (const auto* numbers = std::get_if<NewNode::Numbers>(&node.content)) {
      check_rows(node, numbers->shape, numbers->values.size, layout_.local_rows());
      const std::vector<DType> types(layout_.files(), numbers->stored_type);
      number_rows.emplace_back(numbers, &add_numbers(node, numbers->shape, layout_.rows(), types));
    } else {
      const auto& text = std::get<NewNode::Text>(node.content);
      check_rows(node, text.shape, text.strings->size(), layout_.local_rows());
      text_rows.emplace_back(text.strings.get(), &add_text(node, text.shape));
    }
  }
  lay_out([&](size_t /*file*/) { return groups; });

  // File by file, so that few are open. What needs the format's library is one task, beside the
  // plain writes.
  Tasks tasks;
  for (size_t file = 0; file < layout_.files(); ++file) {
    if (!layout_.owns(file) && !layout_.is_guest(file)) continue;
    tasks.emplace_back([&, file] {
      for (const auto& text : text_rows) text.second->write(file, *text.first);
      if (!layout_.owns(file)) return;
      for (const NewNode* node : whole) write_whole(file, *node);
    });
    for (const auto& rows : number_rows) plan_rows(*rows.first, *rows.second, layout_, file, tasks);
  }
  parallel_for(tasks.size(), threads_, [&](size_t task, int /*worker*/) { tasks[task](); });
}

}  // namespace scpipe::output
