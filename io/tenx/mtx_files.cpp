#include "io/tenx/mtx_files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/error.hpp"

namespace scpipe::tenx {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

std::string_view without(std::string_view name, std::string_view suffix) {
  return name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : name;
}

bool has_word(const std::string& name, std::string_view word) {
  return name.find(word) != name.npos;
}

// Sorted, without hidden files, and without the unpacked copies of gzip files.
Names list_folder(const fs::path& folder) {
  std::error_code error;
  Names all;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    all.push_back(entry->path().filename());
  }
  if (error) {
    throw UserError("can't read {}: {}; check its permissions", folder.string(), error.message());
  }
  std::ranges::sort(all);
  Names names;
  for (const std::string& name : all) {
    if (name.starts_with('.') || std::binary_search(all.begin(), all.end(), name + ".gz")) continue;
    names.push_back(name);
  }
  return names;
}

Names matrices_in(const fs::path& folder) {
  Names names = list_folder(folder);
  std::erase_if(names, [](const auto& name) { return !without(name, ".gz").ends_with(".mtx"); });
  // STARsolo puts other matrices beside the counts.
  const auto is_extra = [](const std::string& name) { return !has_word(name, "matrix"); };
  if (!std::ranges::all_of(names, is_extra)) std::erase_if(names, is_extra);
  return names;
}

fs::path find_matrix(const fs::path& folder, const std::string& genome) {
  const Names matrices = matrices_in(folder);
  if (matrices.size() == 1) return folder / matrices[0];
  if (matrices.size() > 1) {
    throw UserError("{} holds {} matrices, such as {} and {}; name them in input, as in {}",
                    folder.string(), matrices.size(), matrices[0], matrices[1],
                    (folder / "*.mtx*").string());
  }
  Names inner = list_folder(folder);
  std::erase_if(inner, [&](const std::string& name) {
    std::error_code error;
    return !fs::exists(folder / name / "matrix.mtx", error) &&
           !fs::exists(folder / name / "matrix.mtx.gz", error);
  });
  if (contains(inner, genome)) return find_matrix(folder / genome, {});
  if (inner.empty()) {
    throw UserError(
        "{} is a folder without a matrix.mtx; name the h5ad, .h5 or parquet files in it, with a "
        "pattern such as {}",
        folder.string(), (folder / "*.h5ad").string());
  }
  throw UserError(
      "{} has no matrix.mtx of its own, but these folders in it have: {}; add one to the path, or "
      "set input.genome if they are genomes",
      folder.string(), fmt::join(inner, ", "));
}

// The list that goes with `matrix`, whose name has one of `words` in place of "matrix".
fs::path find_list(const fs::path& matrix, const Names& words) {
  const fs::path folder = matrix.parent_path();
  const std::string file = matrix.filename();
  const std::string stem(without(without(file, ".gz"), ".mtx"));
  const size_t place = stem.rfind("matrix");
  Names stems;
  for (const std::string& word : words) {
    if (place != stem.npos) stems.push_back(std::string(stem).replace(place, 6, word));
    for (const char* joint : {"_", "."}) stems.push_back(fmt::format("{}{}{}", stem, joint, word));
  }
  for (const std::string& name : stems) {
    for (const char* ending : {".tsv.gz", ".tsv", ".txt.gz", ".txt"}) {
      std::error_code error;
      if (fs::is_regular_file(folder / (name + ending), error)) return folder / (name + ending);
    }
  }

  // GEO may give each file a prefix of its own. Several matrices may share a list with none.
  const bool is_alone = matrices_in(folder).size() <= 1;
  Names found = list_folder(folder);
  std::erase_if(found, [&](const std::string& name) {
    const std::string_view plain = without(name, ".gz");
    return std::ranges::none_of(words, [&](const std::string& word) {
      return is_alone ? has_word(name, word) && (plain.ends_with(".tsv") || plain.ends_with(".txt"))
                      : plain == word + ".tsv" && word != "barcodes";
    });
  });
  if (found.size() == 1) return folder / found[0];
  throw UserError("{} needs {}.tsv beside it, gzipped or not; add or rename that file",
                  matrix.string(), stems[0]);
}

}  // namespace

MtxFiles find_mtx_files(const fs::path& path, const std::string& genome) {
  const fs::path matrix = fs::is_directory(path) ? find_matrix(path, genome) : path;
  return {matrix, find_list(matrix, {"features", "genes"}), find_list(matrix, {"barcodes"})};
}

}  // namespace scpipe::tenx
