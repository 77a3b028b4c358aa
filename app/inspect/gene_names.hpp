#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/table.hpp"

// What a var table's names tell about its genes.
namespace scpipe::inspect {

struct Mitochondrial {
  std::string column;  // empty for the index
  std::string pattern;
  Mask genes;
  std::vector<std::string> names;
};

// By the spellings of several species, in the index or a text column, or else by the Ensembl ids of
// humans and mice. Nothing if no gene looks mitochondrial.
std::optional<Mitochondrial> find_mitochondrial(const Table& var);

enum class NameKind { symbols, ensembl_ids, numbers };
NameKind kind_of_index(const Table& var);

// By the names that such columns usually have; empty if there is none.
std::string symbol_column(const Table& var);

}  // namespace scpipe::inspect
