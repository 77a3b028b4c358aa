#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/array.hpp"

// Makes text and names fit for HDF5 and anndata, changing as little as possible.
namespace scpipe::output {

// Spells NUL and bytes that aren't UTF-8 as \xNN, so that nothing is lost.
std::string legal_text(std::string_view text);
// The same for each string; nothing if all are legal already.
std::optional<Strings> repaired(const Strings& strings);
void warn_of_repaired_text(const std::string& where);

enum class NameOf { key, column, field };

// Distinct names that anndata can read and save again, with a warning for each that had to change.
// Names that are legal keep their spelling, and the first of a repeated name does.
std::vector<std::string> legal_names(const std::vector<std::string>& names, NameOf kind,
                                     const std::string& where);

}  // namespace scpipe::output
