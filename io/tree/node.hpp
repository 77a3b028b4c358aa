#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "core/array.hpp"
#include "core/buffer.hpp"
#include "core/error.hpp"
#include "io/shard.hpp"

// Groups, arrays and attributes to read, with HDF5, zarr or memory behind them.
namespace scpipe::tree {

// A store's failed call. Readers and writers add the store's name.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ValueType {
  enum class Kind : uint8_t { number, text, record, other };
  struct Label {
    std::string name;
    int64_t value = 0;
  };

  Kind kind = Kind::other;
  DType number = DType::u8;
  std::vector<Label> labels;  // of an enumeration other than h5py's booleans

  bool is_text() const { return kind == Kind::text; }
};

// Reads one array, seen as rows by columns, on one thread.
class ArrayReader {
 public:
  ArrayReader(DType type, int64_t columns) : type_(type), columns_(columns) {}
  virtual ~ArrayReader() = default;

  DType type() const { return type_; }
  // Fills `values` in C order.
  virtual void read(Range rows, Range columns, std::byte* values) = 0;
  // Whole rows of numbers, valid until the next call.
  TypedSpan numbers(Range rows);
  void integers(Range rows, std::vector<int64_t>& integers);

 private:
  DType type_;
  int64_t columns_;
  Buffer numbers_;
};

// What an array's readers share, such as the places of its chunks.
class OpenArray : public std::enable_shared_from_this<OpenArray> {
 public:
  virtual ~OpenArray() = default;
  virtual std::unique_ptr<ArrayReader> reader() const = 0;
  // Of its numbers in C order, if they lie in memory so.
  virtual const void* address() const { return nullptr; }
};

class Node;
using NodePtr = std::shared_ptr<const Node>;
// Gives a store's root. It keeps no file open, but gives the same root while that is held.
using Opener = std::function<NodePtr()>;

// A group, an array, or a field of an array of records. Any thread may use it.
class Node : public std::enable_shared_from_this<Node> {
 public:
  virtual ~Node() = default;

  // The store's name, and its size: an HDF5 file's, 1 for zarr, and 0 in memory.
  virtual const std::filesystem::path& path() const = 0;
  virtual int64_t file_bytes() const { return 0; }
  virtual Opener opener() const = 0;
  // The path from the root, such as "obs/batch".
  const std::string& key() const { return key_; }
  bool is_group() const { return !type_; }

  // A group's members, or the fields of records.
  virtual std::vector<std::string> names() const = 0;
  virtual bool has(const std::string& name) const = 0;
  // Null if there is none. `path` may have several parts.
  NodePtr find(const std::string& path) const;
  NodePtr at(const std::string& path) const;

  // Attributes. A missing one, or one of another type, is empty.
  virtual bool has_attribute(const char* name) const = 0;
  virtual std::vector<std::string> texts(const char* attribute) const = 0;
  virtual std::vector<int64_t> integers(const char* attribute) const = 0;
  std::string text(const char* attribute) const;

  // The rest is for arrays and fields.
  const ValueType& type() const;
  bool is_number() const { return type_ && type_->kind == ValueType::Kind::number; }
  bool is_records() const { return type_ && type_->kind == ValueType::Kind::record; }
  // Has no value at all, not even one as a scalar has.
  bool is_null() const { return is_null_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t rows() const { return shape_.empty() ? 1 : shape_[0]; }
  Range all_rows() const { return {0, rows()}; }
  int64_t row_size() const { return scpipe::row_size(shape_); }
  // Empty unless it is stored in chunks.
  const std::vector<int64_t>& chunk_shape() const { return chunk_shape_; }
  // The codec's name, or nothing.
  virtual std::string compression() const { return {}; }
  // Refuses a shape that the stored bytes can't account for.
  virtual void check_claim() const {}

  virtual std::shared_ptr<const OpenArray> open() const = 0;
  // These rows, in C order. A scalar has one row.
  Array read_numbers(Range rows) const;
  virtual Strings read_text(Range rows) const = 0;

  // Throws a UserError: "FILE: KEY " and the fault.
  [[noreturn]] void refuse(std::string_view fault) const;
  // The same for a fault that only a damaged file has.
  [[noreturn]] void damaged(std::string_view fault) const;

 protected:
  virtual NodePtr member(const std::string& name) const = 0;

  std::string key_;
  std::shared_ptr<const ValueType> type_;
  std::vector<int64_t> shape_, chunk_shape_;
  bool is_null_ = false;
};

// For sizes, offsets and codes, which R writes as doubles. A fraction or NaN gives -1.
void to_integers(TypedSpan numbers, int64_t* integers);

[[noreturn]] void report_damage(const std::filesystem::path& path, std::string_view fault);

// Runs `read`, and names the file in the store's failures.
template <typename Read>
auto reading(const std::filesystem::path& path, Read&& read) {
  try {
    return read();
  } catch (const Failure& failure) {
    report_damage(path, failure.what());
  }
}

// The same for a part of the file that can't be left out.
template <typename Read>
auto needing(const std::filesystem::path& path, Read&& read) {
  try {
    return reading(path, read);
  } catch (const UnsupportedElement& fault) {
    throw UserError("{}: {}", path.string(), fault.what());
  }
}

}  // namespace scpipe::tree
