#include "io/hdf5/writer/hdf5_objects.hpp"

#include <array>

#include "io/hdf5/writer/chunk_packer.hpp"

namespace scpipe::output {
namespace {

using hdf5::checked;
using hdf5::Handle;

Handle properties(hid_t kind) {
  return {H5Pcreate(kind), "make a property list"};
}

// Times would make equal results differ.
Handle timeless(hid_t kind) {
  Handle list = properties(kind);
  checked(H5Pset_obj_track_times(list, false), "turn off timestamps");
  return list;
}

Handle utf8_link() {
  Handle list = properties(H5P_LINK_CREATE);
  checked(H5Pset_char_encoding(list, H5T_CSET_UTF8), "set the encoding of names");
  return list;
}

Handle file_access() {
  Handle list = properties(H5P_FILE_ACCESS);
  // The oldest format that takes attributes above 64 KB, such as a wide table's column order.
  checked(H5Pset_libver_bounds(list, H5F_LIBVER_V18, H5F_LIBVER_V18), "choose the file format");
  // The staged file is this run's alone, and not every cluster file system has locks.
  checked(H5Pset_file_locking(list, false, true), "turn off file locking");
  // Unbuffered, a write fails where it is made and not when a dataset is closed.
  checked(H5Pset_sieve_buf_size(list, 0), "turn off buffering");
  return list;
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1), "make a text type");
  checked(H5Tset_size(type, H5T_VARIABLE), "make a text type");
  checked(H5Tset_cset(type, H5T_CSET_UTF8), "make a text type");
  return type;
}

Handle number_type(DType type) {
  if (type == DType::boolean) {  // as h5py stores it
    Handle boolean(H5Tenum_create(H5T_NATIVE_INT8), "make a boolean type");
    for (const int8_t value : {int8_t{0}, int8_t{1}}) {
      checked(H5Tenum_insert(boolean, value == 0 ? "FALSE" : "TRUE", &value),
              "make a boolean type");
    }
    return boolean;
  }
  const std::array in_dtype_order{
      H5T_NATIVE_INT8,   H5T_NATIVE_INT16,  H5T_NATIVE_INT32,  H5T_NATIVE_INT64, H5T_NATIVE_UINT8,
      H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64, H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
  const size_t index = static_cast<size_t>(type) - static_cast<size_t>(DType::i8);
  return {H5Tcopy(in_dtype_order.at(index)), "make a number type"};
}

Handle space_of(const std::vector<int64_t>& shape) {
  if (shape.empty()) return {H5Screate(H5S_SCALAR), "describe a scalar"};
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  return {H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr),
          "describe a shape"};
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  return mapped(texts, [&](const std::string& text) { return text.c_str(); });
}

void write_attribute(hid_t object, const Attribute& attribute) {
  const auto write = [&](hid_t type, const std::vector<int64_t>& shape, const void* values) {
    Handle handle(
        H5Acreate2(object, attribute.name.c_str(), type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT),
        "create an attribute");
    if (shape.empty() || shape[0] > 0) checked(H5Awrite(handle, type, values), "set an attribute");
    handle.close();
  };
  if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    const char* pointer = text->c_str();
    write(text_type(), {}, static_cast<const void*>(&pointer));
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.value)) {
    write(text_type(), {std::ssize(*texts)}, static_cast<const void*>(pointers_to(*texts).data()));
  } else if (const auto* numbers = std::get_if<std::vector<int64_t>>(&attribute.value)) {
    write(H5T_NATIVE_INT64, {std::ssize(*numbers)}, numbers->data());
  } else {
    write(number_type(DType::boolean), {}, &std::get<bool>(attribute.value));
  }
}

Handle create_dataset(hid_t file, const NewNode& node, hid_t type, hid_t space, hid_t creation) {
  Handle dataset(
      H5Dcreate2(file, node.path.c_str(), type, space, utf8_link(), creation, H5P_DEFAULT),
      "create " + node.path);
  for (const Attribute& attribute : node.attributes) write_attribute(dataset, attribute);
  return dataset;
}

Handle deflated(DType type, const std::vector<int64_t>& shape) {
  Handle creation = timeless(H5P_DATASET_CREATE);
  std::vector<hsize_t> chunk(shape.begin(), shape.end());
  chunk[0] = rows_per_chunk(type, shape);
  checked(H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data()), "set chunks");
  checked(H5Pset_deflate(creation, kDeflateLevel), "set compression");
  return creation;
}

void write_dataset(hid_t file, const NewNode& node, hid_t type, hid_t space, const void* values,
                   hid_t creation) {
  Handle dataset = create_dataset(file, node, type, space, creation);
  if (H5Sget_simple_extent_npoints(space) > 0) {
    checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), "write " + node.path);
  }
  dataset.close();
}

// Returns the address of its bytes. HDF5 insists on clearing those of text.
int64_t allocate(hid_t file, const NewNode& node, hid_t type, const std::vector<int64_t>& shape,
                 bool has_text) {
  const bool is_empty = shape[0] * row_size(shape) == 0;
  const Handle creation = timeless(H5P_DATASET_CREATE);
  if (!has_text) checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), "turn off filling");
  if (!is_empty) checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), "allocate early");
  const Handle dataset = create_dataset(file, node, type, space_of(shape), creation);
  if (is_empty) return 0;
  const haddr_t address = H5Dget_offset(dataset);
  if (address == HADDR_UNDEF) hdf5::fail("allocate " + node.path);
  return static_cast<int64_t>(address);
}

void write_group(hid_t file, const NewNode& node) {
  const char* path = node.path.c_str();
  const Handle group(node.path == "/" ? H5Gopen2(file, path, H5P_DEFAULT)
                                      : H5Gcreate2(file, path, utf8_link(),
                                                   timeless(H5P_GROUP_CREATE), H5P_DEFAULT),
                     "create " + node.path);
  for (const Attribute& attribute : node.attributes) write_attribute(group, attribute);
}

}  // namespace

Handle create_file(const std::filesystem::path& path, int64_t user_block) {
  const Handle creation = timeless(H5P_FILE_CREATE);
  checked(H5Pset_userblock(creation, user_block), "create the file");
  return {H5Fcreate(path.c_str(), H5F_ACC_EXCL, creation, file_access()), "create the file"};
}

Handle reopen_file(const std::filesystem::path& path) {
  return {H5Fopen(path.c_str(), H5F_ACC_RDWR, file_access()), "open the file again"};
}

void write_node(hid_t file, const NewNode& node, bool gzip) {
  if (const auto* numbers = std::get_if<NewNode::Numbers>(&node.content)) {
    const DType type = numbers->stored_type;
    std::vector<std::byte> room;
    write_dataset(file, node, number_type(type), space_of(numbers->shape),
                  stored_as(type, numbers->values, room).data(),
                  gzip && is_worth_deflating(type, numbers->shape) ? deflated(type, numbers->shape)
                                                                   : timeless(H5P_DATASET_CREATE));
  } else if (const auto* text = std::get_if<NewNode::Text>(&node.content)) {
    const std::vector<std::string> texts = text->strings->to_vector();
    write_dataset(file, node, text_type(), space_of(text->shape),
                  static_cast<const void*>(pointers_to(texts).data()),
                  timeless(H5P_DATASET_CREATE));
  } else if (const auto* link = std::get_if<NewNode::Link>(&node.content)) {
    checked((link->replaces ? H5Lmove : H5Lcreate_hard)(
                file, link->target.c_str(), file, node.path.c_str(), utf8_link(), H5P_DEFAULT),
            "create " + node.path);
  } else if (std::holds_alternative<NewNode::Null>(node.content)) {
    write_dataset(file, node, H5T_NATIVE_FLOAT, Handle(H5Screate(H5S_NULL), "describe None"),
                  nullptr, timeless(H5P_DATASET_CREATE));
  } else {
    write_group(file, node);
  }
}

int64_t lay_out_contiguous(hid_t file, const NewNode& node, DType type,
                           const std::vector<int64_t>& shape) {
  return allocate(file, node, number_type(type), shape, false);
}

void lay_out_chunked(hid_t file, const NewNode& node, DType type,
                     const std::vector<int64_t>& shape) {
  create_dataset(file, node, number_type(type), space_of(shape), deflated(type, shape)).close();
}

int64_t lay_out_text(hid_t file, const NewNode& node, const std::vector<int64_t>& shape) {
  return allocate(file, node, text_type(), shape, true);
}

int64_t lay_out_records(hid_t file, const NewNode& node, const Table& fields) {
  std::vector<Handle> types;
  size_t record_bytes = 0;
  bool has_text = false;
  for (const auto& [name, column] : fields.columns) {
    const bool is_number = column->kind == Column::Kind::numeric;
    record_bytes +=
        H5Tget_size(types.emplace_back(is_number ? number_type(column->values.type) : text_type()));
    has_text |= !is_number;
  }
  const Handle type(H5Tcreate(H5T_COMPOUND, record_bytes), "make a record type");
  for (size_t i = 0, offset = 0; i < types.size(); offset += H5Tget_size(types[i++])) {
    checked(H5Tinsert(type, fields.columns[i].name.c_str(), offset, types[i]),
            "make a record type");
  }
  return allocate(file, node, type, {std::ssize(*fields.columns.at(0).column)}, has_text);
}

int64_t claim_bytes(hid_t file, size_t bytes) {
  haddr_t end = 0;
  checked(H5Fincrement_filesize(file, bytes), "make room for text");
  checked(H5Fget_eoa(file, &end), "make room for text");
  return static_cast<int64_t>(end - bytes);
}

void write_deflated_chunk(hid_t dataset, int64_t first_row, std::span<const std::byte> bytes) {
  const std::array<hsize_t, H5S_MAX_RANK> first{static_cast<hsize_t>(first_row)};
  checked(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, first.data(), bytes.size(), bytes.data()),
          "write a chunk");
}

}  // namespace scpipe::output
