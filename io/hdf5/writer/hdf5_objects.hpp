#pragma once

#include <filesystem>

#include "core/range.hpp"
#include "io/hdf5/library.hpp"
#include "io/tree/sink.hpp"

// The HDF5 calls that writing takes. The caller holds hdf5::lock().
namespace scpipe::output {

hdf5::Handle create_file(const std::filesystem::path& path);
hdf5::Handle reopen_file(const std::filesystem::path& path);

// Creates the object with its attributes and content. The path "/" only sets attributes.
void write_node(hid_t file, const NewNode& node, bool gzip);

// Each of these creates a dataset whose content comes later.
// Returns the address of its bytes, which are allocated and never filled.
int64_t lay_out_contiguous(hid_t file, const NewNode& node, DType type,
                           const std::vector<int64_t>& shape);
void lay_out_chunked(hid_t file, const NewNode& node, DType type,
                     const std::vector<int64_t>& shape);
void lay_out_text(hid_t file, const NewNode& node, const std::vector<int64_t>& shape);

// `strings` has every element of these rows.
void write_text_rows(hid_t dataset, Range rows, const char* const* strings);
void write_deflated_chunk(hid_t dataset, int64_t first_row, std::span<const std::byte> bytes);

}  // namespace scpipe::output
