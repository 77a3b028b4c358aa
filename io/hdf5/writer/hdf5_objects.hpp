#pragma once

#include <filesystem>

#include "io/hdf5/library.hpp"
#include "io/tree/sink.hpp"

// The HDF5 calls that writing takes. The caller holds hdf5::lock().
namespace scpipe::output {

hdf5::Handle create_file(const std::filesystem::path& path, int64_t user_block);
hdf5::Handle reopen_file(const std::filesystem::path& path);

// Creates the object with its attributes and content. The path "/" only sets attributes. Not for
// records.
void write_node(hid_t file, const NewNode& node, bool gzip);

// Each of these creates a dataset whose content comes later.
// Returns the address of its bytes, which are allocated and never filled.
int64_t lay_out_contiguous(hid_t file, const NewNode& node, DType type,
                           const std::vector<int64_t>& shape);
void lay_out_chunked(hid_t file, const NewNode& node, DType type,
                     const std::vector<int64_t>& shape);
// These two return the address too. A record's fields follow each other without gaps.
int64_t lay_out_text(hid_t file, const NewNode& node, const std::vector<int64_t>& shape);
int64_t lay_out_records(hid_t file, const NewNode& node, const Table& fields);

// Returns the address of so many bytes at the file's end, which HDF5 will leave alone.
int64_t claim_bytes(hid_t file, size_t bytes);

void write_deflated_chunk(hid_t dataset, int64_t first_row, std::span<const std::byte> bytes);

}  // namespace scpipe::output
