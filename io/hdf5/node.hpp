#pragma once

#include <unordered_map>

#include "core/file.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/value_type.hpp"

namespace scpipe::hdf5 {

class Node;

template <typename Answer>
class Answers {
 public:
  std::optional<Answer> find(const std::string& key) {
    const std::lock_guard guard(mutex_);
    const auto known = known_.find(key);
    return known == known_.end() ? std::nullopt : std::optional(known->second);
  }
  Answer add(const std::string& key, Answer answer) {
    constexpr size_t kMost = 256;
    const std::lock_guard guard(mutex_);
    if (known_.size() < kMost) known_.emplace(key, answer);
    return answer;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Answer> known_;
};

// An HDF5 file that is open for reading.
struct InputFile {
  explicit InputFile(const std::filesystem::path& name);

  std::filesystem::path path;
  File bytes;
  Handle handle;
  int64_t size = 0;
  int64_t base = 0;  // the size of the user block, from whose end the file's addresses count
  size_t address_bytes = 8, length_bytes = 8;

  mutable std::weak_ptr<const tree::Node> root;
  // The first answers, by path. Readers ask much the same again, and with thousands of files the
  // time is spent waiting for HDF5's lock.
  mutable Answers<bool> links;
  mutable Answers<std::shared_ptr<const Node>> members;  // without the file
  mutable Answers<std::vector<std::string>> texts;
};

// It keeps its file open, and its methods take the lock. Nothing outside the file is ever opened:
// reaching for it is an UnsupportedElement.
class Node final : public tree::Node {
 public:
  static tree::NodePtr open_file(const std::filesystem::path& path);

  const std::filesystem::path& path() const override { return file_->path; }
  int64_t file_bytes() const override { return file_->size; }
  tree::Opener opener() const override;
  std::vector<std::string> names() const override;
  bool has(const std::string& name) const override;
  bool has_attribute(const char* name) const override;
  std::vector<std::string> texts(const char* attribute) const override;
  std::vector<int64_t> integers(const char* attribute) const override;
  std::string compression() const override;
  void check_claim() const override;
  std::shared_ptr<const tree::OpenArray> open() const override;
  Strings read_text(Range rows) const override;

  const InputFile& file() const { return *file_; }
  hid_t id() const { return *object_; }
  const ValueType& stored_type() const { return static_cast<const ValueType&>(type()); }
  bool is_field() const { return field_type_ != nullptr; }
  const std::vector<Filter>& filters() const { return filters_; }
  // Has HDF5 read these rows in the memory type. `columns` cuts the second axis, unless empty.
  void read(Range rows, Range columns, void* values) const;

 private:
  tree::NodePtr member(const std::string& name) const override;
  Node open_member(const std::string& name) const;
  std::string key_of(const std::string& name) const {
    return key_.empty() ? name : key_ + "/" + name;
  }
  tree::NodePtr field(const std::string& name) const;
  void describe_dataset();
  void describe_filters(hid_t creation);
  void check_shape() const;

  std::shared_ptr<const InputFile> file_;
  std::shared_ptr<const Handle> object_;
  std::shared_ptr<const Handle> field_type_;  // records with just this field
  std::vector<Filter> filters_;
};

}  // namespace scpipe::hdf5
