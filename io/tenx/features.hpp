#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/table.hpp"
#include "io/shard.hpp"

namespace scpipe::tenx {

// The features of a Cell Ranger matrix that are read: all but the genes of other genomes.
struct FeatureChoice {
  ColumnNumbers numbers;  // null for all
  std::vector<std::string> warnings;

  void cut(Table& features) const;
  // The stored columns' numbers, where `of_chosen` numbers the chosen ones.
  ColumnNumbers then(const ColumnNumbers& of_chosen) const;
};

// Goes by the columns feature_types and genome, where `features` has them.
FeatureChoice choose_features(const Table& features, int64_t count, const std::string& genome,
                              const std::filesystem::path& path);

[[noreturn]] void refuse_genome(const std::filesystem::path& path, const std::string& genome,
                                const std::vector<std::string>& present);

}  // namespace scpipe::tenx
