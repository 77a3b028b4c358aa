#include "io/anndata/writer/file_set.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "core/parallel.hpp"
#include "io/anndata/writer/hdf5_objects.hpp"

namespace scpipe::output {
namespace {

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

void plan_rows(const Node::Numbers& numbers, NumberDataset& dataset, const RowLayout& layout,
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

void check_rows(const Node& node, const std::vector<int64_t>& shape, size_t elements,
                int64_t rows) {
  if (static_cast<int64_t>(elements) != rows * row_size(shape)) {
    throw std::logic_error(node.path + " doesn't have this rank's number of rows");
  }
}

}  // namespace

FileSet::FileSet(const StagedFiles& staging, const std::vector<int64_t>& rows_per_file,
                 const WriteOptions& options, Communicator& ranks)
    : ranks_(ranks),
      threads_(options.threads),
      layout_(rows_per_file, staging.is_visible(), ranks),
      owned_(staging),
      pending_(options.scratch),
      routes_{staging,  layout_,      owned_,
              pending_, options.gzip, options.shared_writes && staging.allows_shared_writes()} {}

NumberDataset& FileSet::add_numbers(const Node& node, std::vector<int64_t> shape, Spread rows,
                                    std::vector<DType> types) {
  auto dataset = std::make_unique<NumberDataset>(routes_, datasets_.size(), node, std::move(shape),
                                                 std::move(rows), std::move(types));
  return static_cast<NumberDataset&>(*datasets_.emplace_back(std::move(dataset)));
}

TextDataset& FileSet::add_text(const Node& node, std::vector<int64_t> shape) {
  auto dataset = std::make_unique<TextDataset>(routes_, datasets_.size(), node, std::move(shape),
                                               layout_.rows());
  return static_cast<TextDataset&>(*datasets_.emplace_back(std::move(dataset)));
}

void FileSet::lay_out(const std::function<std::vector<Node>(size_t)>& parents) {
  struct Place {
    size_t file;
    size_t dataset;
    int64_t address;
  };
  std::vector<Place> for_guests;
  for (size_t file = 0; file < layout_.files(); ++file) {
    if (!layout_.owns(file)) continue;
    owned_.with_file(file, [&](hid_t handle) {
      for (const Node& node : parents(file)) write_node(handle, node, routes_.gzip);
      for (size_t id = laid_out_; id < datasets_.size(); ++id) {
        const int64_t address = datasets_[id]->lay_out(handle, file);
        datasets_[id]->locate(file, address);
        if (!layout_.guests(file).empty()) for_guests.push_back({file, id, address});
      }
      // This also gives the file its full length.
      hdf5::checked(H5Fflush(handle, H5F_SCOPE_LOCAL), "lay out the file");
    });
  }
  for (const Place& place : ranks_.all_gather(for_guests)) {
    if (layout_.is_guest(place.file)) datasets_[place.dataset]->locate(place.file, place.address);
  }
  laid_out_ = datasets_.size();
}

void FileSet::write(const std::vector<Node>& nodes) {
  std::vector<Node> groups;
  std::vector<const Node*> whole;
  std::vector<std::pair<const Node::Numbers*, NumberDataset*>> number_rows;
  std::vector<std::pair<const Strings*, TextDataset*>> text_rows;
  for (const Node& node : nodes) {
    if (std::holds_alternative<Node::Group>(node.content)) {
      groups.push_back(node);
    } else if (!node.by_rows) {
      whole.push_back(&node);
    } else if (const auto* numbers = std::get_if<Node::Numbers>(&node.content)) {
      check_rows(node, numbers->shape, numbers->values.size, layout_.local_rows());
      const std::vector<DType> types(layout_.files(), numbers->stored_type);
      number_rows.emplace_back(numbers, &add_numbers(node, numbers->shape, layout_.rows(), types));
    } else {
      const auto& text = std::get<Node::Text>(node.content);
      check_rows(node, text.shape, text.strings->size(), layout_.local_rows());
      text_rows.emplace_back(text.strings.get(), &add_text(node, text.shape));
    }
  }
  lay_out([&](size_t /*file*/) { return groups; });

  // File by file, so that few are open. What needs HDF5 is one task, beside the plain writes.
  Tasks tasks;
  for (size_t file = 0; file < layout_.files(); ++file) {
    if (!layout_.owns(file) && !layout_.is_guest(file)) continue;
    tasks.emplace_back([&, file] {
      for (const auto& text : text_rows) text.second->write(file, *text.first);
      if (!layout_.owns(file)) return;
      for (const Node* node : whole) {
        owned_.with_file(file, [&](hid_t handle) { write_node(handle, *node, routes_.gzip); });
      }
    });
    for (const auto& rows : number_rows) plan_rows(*rows.first, *rows.second, layout_, file, tasks);
  }
  parallel_for(tasks.size(), threads_, [&](size_t task, int /*worker*/) { tasks[task](); });
}

void FileSet::write_own(const std::function<std::vector<Node>(size_t)>& nodes) {
  for (size_t file = 0; file < layout_.files(); ++file) {
    if (!layout_.owns(file)) continue;
    for (const Node& node : nodes(file)) {
      owned_.with_file(file, [&](hid_t handle) { write_node(handle, node, routes_.gzip); });
    }
  }
}

void FileSet::close(const std::string& scaffold) {
  for (const auto& dataset : datasets_) dataset->check_complete();
  pending_.deliver(layout_, ranks_,
                   [&](size_t file, const PendingWrite& piece, std::span<const std::byte> content) {
                     datasets_.at(piece.dataset)->receive(file, piece, content);
                   });
  for (size_t file = layout_.files(); file-- > 0;) {  // the last are still open
    if (layout_.owns(file)) {
      owned_.with_file(file, [&](hid_t handle) {
        hdf5::checked(H5Ldelete(handle, scaffold.c_str(), H5P_DEFAULT), "finish writing");
      });
      owned_.close(file);
    }
    if (layout_.owns(file) || (layout_.is_guest(file) && routes_.shared_writes)) {
      routes_.staging.note_written(file);
    }
  }
}

}  // namespace scpipe::output
