#pragma once

#include <filesystem>
#include <optional>

#include "core/table.hpp"
#include "io/shard.hpp"

namespace scpipe {

// What a list of names, or the heading over one, is of.
enum class Named : uint8_t { unknown, cells, genes };

Named what_is_named(const Strings& names);
Named what_is_headed(std::string_view heading);
bool is_ensembl_id(std::string_view name);

// Of a row or column that sums up the others, such as Total.
bool is_summary(std::string_view name);

// By the names of a table's rows and columns, and the heading over the former. Nothing where they
// don't tell.
std::optional<Side> side_of_cells(const Strings& rows, const Strings& columns,
                                  std::string_view heading);

// As the user gave it, or else as above. If they don't tell, a UserError.
Side require_side_of_cells(const Strings& rows, const Strings& columns, std::string_view heading,
                           Side given, const std::filesystem::path& path);

// Where a table has no column for it: blanks, negative probes and antibodies, by their names.
// Nothing if all are genes.
std::optional<Column> feature_types_of(const Strings& names);

}  // namespace scpipe
