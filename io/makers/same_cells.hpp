#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "io/shard.hpp"

// Tells by their contents whether files hold the same cells.
namespace scpipe {

// The run of bases in a cell's name, without what tools put around it; else the whole name.
std::string_view barcode_of(std::string_view name);

enum class Overlap : uint8_t {
  same,       // most names of the smaller file are in the other
  different,  // their barcodes are others
  unknown,    // their names are others, but no barcodes
};

// A file that can't be opened passes for the same, since it may be no matrix at all.
Overlap compare_names(const std::filesystem::path& one, const std::filesystem::path& other,
                      const ReadOptions& options);

struct Copy {
  size_t file = 0, of = 0;
};

// The files whose cells another has too: under the same barcodes, with the same counts or with more
// of each, as before ambient RNA was taken out. Files of one format and size are taken to be
// repeated on purpose, unless one's name extends the other's, as in "a (1).h5".
std::vector<Copy> find_copies(const std::vector<std::filesystem::path>& files,
                              const ReadOptions& options);

}  // namespace scpipe
