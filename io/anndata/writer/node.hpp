#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/table.hpp"

namespace scpipe::output {

struct Attribute {
  std::string name;
  std::variant<std::string, std::vector<std::string>, std::vector<int64_t>, bool> value;
};

// One HDF5 object to be written: where the AnnData encoding ends and the file format begins.
struct Node {
  struct Group {};
  struct Null {};
  // Another name for an object that exists.
  struct Link {
    std::string target;
  };
  struct Numbers {
    std::vector<int64_t> shape;
    DType stored_type = DType::f64;
    TypedSpan values;
    std::shared_ptr<const void> holder;  // keeps `values` alive
    bool disposable = false;             // nothing else reads `values`
  };
  // Valid UTF-8 without NUL.
  struct Text {
    std::vector<int64_t> shape;
    std::shared_ptr<const Strings> strings;
  };
  // Plain numeric and text columns.
  struct Compound {
    Table fields;
  };

  std::string path;
  std::vector<Attribute> attributes;
  std::variant<Group, Null, Link, Numbers, Text, Compound> content;
  // The numbers or text are only this rank's rows, of all files.
  bool by_rows = false;
};

// The two attributes that tell anndata how to read an object.
std::vector<Attribute> encoded_as(const std::string& type);

// The elements in one row: the product of all dimensions but the first.
int64_t row_size(const std::vector<int64_t>& shape);

// `values` as bytes of type `type`: their own if they have it, else a copy in `room`. Only signed
// integers change their type.
std::span<const std::byte> stored_as(DType type, TypedSpan values, std::vector<std::byte>& room);

}  // namespace scpipe::output
