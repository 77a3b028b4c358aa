#include "app/inspect/find_files.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/input/glob.hpp"

namespace scpipe::inspect {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr int kDeepestFolder = 4;
constexpr std::array kGeneTables{"gene_metadata.parquet", "genes.parquet", "var.parquet",
                                 "gene_metadata.csv", "genes.csv"};
constexpr std::array kCellRangerMatrices{
    "filtered_feature_bc_matrix.h5", "sample_filtered_feature_bc_matrix.h5",
    "filtered_gene_bc_matrices_h5.h5", "filtered_feature_bc_matrix"};

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_mtx_name(const fs::path& path) {
  return path.native().ends_with(".mtx") || path.native().ends_with(".mtx.gz");
}

bool is_data_name(const fs::path& path) {
  const std::string name = path.filename();
  if (name.ends_with("molecule_info.h5") || name == "obs.parquet" ||
      name.ends_with("_metadata.parquet") || contains(kGeneTables, name)) {
    return false;
  }
  return name.ends_with(".h5ad") || name.ends_with(".h5") || name.ends_with(".parquet");
}

// The folder itself where it has one matrix, as its reader tells them from their companions.
Paths mtx_shards(const fs::path& folder, Paths matrices) {
  const auto is_extra = [](const fs::path& path) {
    return path.filename().native().find("matrix") == std::string::npos;
  };
  if (!std::ranges::all_of(matrices, is_extra)) std::erase_if(matrices, is_extra);
  std::erase_if(matrices, [](const fs::path& path) { return is_there(path.native() + ".gz"); });
  return matrices.size() == 1 ? Paths{folder} : matrices;
}

Paths shards_in(const fs::path& folder, int depth);

// Samples may lie in folders beside other samples' files. Cell Ranger's folders only repeat its
// files.
void warn_of_passed_over(const Paths& folders) {
  std::vector<std::string> names;
  for (const fs::path& folder : folders) {
    if (folder.filename().native().find("_bc_matri") != std::string::npos) continue;
    if (!shards_in(folder, kDeepestFolder - 1).empty()) names.push_back(folder);
  }
  if (names.empty()) return;
  log::warn("{} with data beside the files {} left out, such as {}; name {} too if you mean that",
            plural(std::ssize(names), "folder"), names.size() == 1 ? "is" : "are", names.front(),
            names.size() == 1 ? "it" : "them");
}

Paths shards_in(const fs::path& folder, int depth) {
  for (const fs::path& place : {folder, folder / "outs"}) {
    for (const char* name : kCellRangerMatrices) {
      if (is_there(place / name) && place.filename() == "outs") return {place / name};
    }
  }
  Paths files, matrices, folders;
  for (const fs::path& path : find_paths(folder, "*")) {
    if (is_folder(path)) {
      folders.push_back(path);
    } else if (is_mtx_name(path)) {
      matrices.push_back(path);
    } else if (is_data_name(path)) {
      files.push_back(path);
    }
  }
  if (!matrices.empty()) return mtx_shards(folder, matrices);
  // Unfiltered droplets beside their cells would count those twice.
  std::erase_if(files, [](const fs::path& path) {
    std::string name = path.filename();
    const size_t word = name.rfind("raw_");
    return word != std::string::npos &&
           is_there(path.parent_path() / name.replace(word, 3, "filtered"));
  });
  // What init's configs write beside the samples' folders mustn't hide those.
  const auto is_result = [](const fs::path& path) {
    return path.native().ends_with("_processed.h5ad");
  };
  if (depth == kDeepestFolder) return files;
  if (!std::ranges::all_of(files, is_result)) {
    if (depth == 0) warn_of_passed_over(folders);
    return files;
  }
  for (const char* name : {"filtered_feature_bc_matrix", "filtered"}) {
    if (is_folder(folder / name)) folders = {folder / name};
  }
  for (const fs::path& inner : folders) {
    for (fs::path& path : shards_in(inner, depth + 1)) files.push_back(std::move(path));
  }
  return files;
}

}  // namespace

std::vector<FoundFile> find_files(const std::vector<std::string>& arguments) {
  std::vector<FoundFile> files;
  std::set<fs::path> seen;
  const auto add = [&](const fs::path& path, bool was_named) {
    if (seen.insert((fs::absolute(path) / "").lexically_normal()).second) {
      files.push_back({path, was_named});
    }
  };
  for (const std::string& argument : arguments) {
    if (argument.empty()) throw UserError("an input path is empty");
    const Paths matches = find_paths({}, argument);
    if (matches.empty()) throw UserError("{}", explain_no_match({}, argument));
    for (fs::path path : matches) {
      if (!path.has_filename()) path = path.parent_path();
      const Paths inner = is_folder(path) ? shards_in(path, 0) : Paths();
      if (inner.empty()) add(path, true);  // where it is no shard, its reader says why
      for (const fs::path& shard : inner) add(shard, shard == path);
    }
  }
  return files;
}

fs::path gene_table_near(const fs::path& shard) {
  for (const char* folder : {"", "metadata", "../metadata", ".."}) {
    for (const char* name : kGeneTables) {
      const fs::path table = shard.parent_path() / folder / name;
      if (is_there(table)) return table;
    }
  }
  return {};
}

}  // namespace scpipe::inspect
