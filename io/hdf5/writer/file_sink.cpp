#include "io/hdf5/writer/file_sink.hpp"

#include "io/hdf5/writer/hdf5_objects.hpp"
#include "io/hdf5/writer/records.hpp"
#include "io/hdf5/writer/row_dataset.hpp"

namespace scpipe::output {
namespace {

constexpr int64_t kUserBlock = 512;

class FileSink final : public Sink {
 public:
  FileSink(StagedFiles staging, const std::vector<int64_t>& rows_per_file,
           const WriteOptions& options, Communicator& ranks)
      : Sink(rows_per_file, staging.is_visible(), options.threads, ranks),
        staging_(staging),
        preface_(options.preface),
        owned_(staging_, preface_.empty() ? 0 : kUserBlock),
        pending_(options.scratch),
        routes_{staging_, layout_,      owned_,
                pending_, options.gzip, options.shared_writes && staging.allows_shared_writes()} {}

  NumberRows& add_numbers(const NewNode& node, std::vector<int64_t> shape, Spread rows,
                          std::vector<DType> types) override {
    return add<NumberDataset>(node, std::move(shape), std::move(rows), std::move(types));
  }

  TextRows& add_text(const NewNode& node, std::vector<int64_t> shape) override {
    return add<TextDataset>(node, std::move(shape), layout_.rows());
  }

  void lay_out(const std::function<std::vector<NewNode>(size_t)>& parents) override {
    struct Place {
      size_t file;
      size_t dataset;
      int64_t address;
    };
    std::vector<Place> for_guests;
    for (size_t file = 0; file < layout_.files(); ++file) {
      if (!layout_.owns(file)) continue;
      owned_.with_file(file, [&](hid_t handle) {
        for (const NewNode& node : parents(file)) write_node(handle, node, routes_.gzip);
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

  void write_whole(size_t file, const NewNode& node) override {
    if (std::holds_alternative<NewNode::Compound>(node.content)) {
      return write_records(routes_, file, node, threads_);
    }
    owned_.with_file(file, [&](hid_t handle) { write_node(handle, node, routes_.gzip); });
  }

  void close(const std::string& scaffold) override {
    for (const auto& dataset : datasets_) dataset->check_complete();
    pending_.deliver(
        layout_, ranks_,
        [&](size_t file, const PendingWrite& piece, std::span<const std::byte> content) {
          datasets_.at(piece.dataset)->receive(file, piece, content);
        });
    for (size_t file = layout_.files(); file-- > 0;) {  // the last are still open
      if (layout_.owns(file)) {
        for (const NewNode& node : last_nodes_[file]) write_whole(file, node);
        owned_.with_file(file, [&](hid_t handle) {
          hdf5::checked(H5Ldelete(handle, scaffold.c_str(), H5P_DEFAULT), "finish writing");
        });
        owned_.close(file);
        if (!preface_.empty()) staging_.write(file, 0, std::as_bytes(std::span(preface_)));
      }
      if (layout_.owns(file) || (layout_.is_guest(file) && routes_.shared_writes)) {
        routes_.staging.note_written(file);
      }
    }
  }

 private:
  template <typename Dataset, typename... Arguments>
  Dataset& add(Arguments&&... arguments) {
    return static_cast<Dataset&>(*datasets_.emplace_back(std::make_unique<Dataset>(
        routes_, datasets_.size(), std::forward<Arguments>(arguments)...)));
  }

  StagedFiles staging_;
  std::string preface_;
  OwnedFiles owned_;
  PendingWrites pending_;
  Routes routes_;
  std::vector<std::unique_ptr<RowDataset>> datasets_;
  size_t laid_out_ = 0;
};

}  // namespace

SinkMaker hdf5_sink(StagedFiles files, WriteOptions options, Communicator& ranks) {
  return [files, options = std::move(options), &ranks](const std::vector<int64_t>& rows_per_file) {
    if (rows_per_file.size() != files.files()) throw std::logic_error("each file needs its rows");
    return std::make_unique<FileSink>(files, rows_per_file, options, ranks);
  };
}

}  // namespace scpipe::output
