#include "io/tenx/mtx_files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "io/files/listing.hpp"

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

// A '*' in a file's name stands for the same text in all of them, such as a sample's name.
struct Maker {
  struct Matrix {
    const char *layer, *name, *cells;
    bool is_optional = false;
  };

  const char* name;
  Side cells;
  std::vector<Matrix> matrices;  // the first stands for the set
  const char* features;
  const char* symbols = "";
  Names passed_over;
};

// The first that fits is taken. A file may also end in .gz.
const std::vector<Maker>& makers() {
  static const std::vector<Maker> all{
      {"kallisto",
       Side::rows,
       {{"mature", "*.mature.mtx", "*.barcodes.txt"},
        {"nascent", "*.nascent.mtx", "*.barcodes.txt"},
        {"ambiguous", "*.ambiguous.mtx", "*.barcodes.txt"},
        {"", "*.total.mtx", "*.barcodes.txt", true}},
       "*.genes.txt",
       "*.genes.names.txt",
       {"*.cell.mtx", "*.nucleus.mtx"}},
      {"kallisto",
       Side::rows,
       {{"spliced", "*spliced.mtx", "*spliced.barcodes.txt"},
        {"unspliced", "*unspliced.mtx", "*unspliced.barcodes.txt"}},
       "*spliced.genes.txt",
       "*spliced.genes.names.txt"},
      {"kallisto",
       Side::rows,
       {{"", "*cells_x_genes.mtx", "*cells_x_genes.barcodes.txt"}},
       "*cells_x_genes.genes.txt",
       "*cells_x_genes.genes.names.txt"},
      {"kallisto",
       Side::rows,
       {{"", "*cells_x_features.mtx", "*cells_x_features.barcodes.txt"}},
       "*cells_x_features.genes.txt"},
      // bustools' own names are anyone's, so a square matrix has to be asked about.
      {"bustools",
       Side::unknown,
       {{"", "*.mtx", "*.barcodes.txt"}},
       "*.genes.txt",
       "*.genes.names.txt"},
      {"STARsolo",
       Side::columns,
       {{"spliced", "*spliced.mtx", "*barcodes.tsv"},
        {"unspliced", "*unspliced.mtx", "*barcodes.tsv"},
        {"ambiguous", "*ambiguous.mtx", "*barcodes.tsv", true},
        {"", "*matrix.mtx", "*barcodes.tsv", true}},
       "*features.tsv"},
      {"alevin",
       Side::rows,
       {{"", "*quants_mat.mtx", "*quants_mat_rows.txt"}},
       "*quants_mat_cols.txt"},
      {"Parse", Side::rows, {{"", "*count_matrix.mtx", "*cell_metadata.csv"}}, "*all_genes.csv"},
      {"Parse", Side::rows, {{"", "*DGE.mtx", "*cell_metadata.csv"}}, "*all_genes.csv"},
      {"Parse", Side::rows, {{"", "*DGE.mtx", "*cell_metadata.csv"}}, "*genes.csv"},
      {"Expression Atlas", Side::columns, {{"", "*.mtx", "*.mtx_cols"}}, "*.mtx_rows"}};
  return all;
}

// If the file stands for a set of some maker's. `others` gets the set's other matrices.
std::optional<MtxFiles> set_led_by(const fs::path& matrix, Names* others = nullptr) {
  const std::string file = matrix.filename();
  for (const Maker& maker : makers()) {
    const std::string_view ending = maker.matrices[0].name + 1;
    if (!without(file, ".gz").ends_with(ending)) continue;
    const std::string prefix(without(without(file, ".gz"), ending));
    const auto find = [&](std::string_view pattern) {
      for (const char* last : {".gz", ""}) {
        std::error_code ignored;
        fs::path path =
            matrix.parent_path() /
            fmt::format("{}{}{}", prefix, pattern.substr(pattern.empty() ? 0 : 1), last);
        if (!pattern.empty() && fs::is_regular_file(path, ignored)) return path;
      }
      return fs::path();
    };
    MtxFiles files{maker.name, maker.cells, {}, find(maker.features), find(maker.symbols)};
    bool is_whole = !files.features.empty();
    for (const Maker::Matrix& part : maker.matrices) {
      const MtxFiles::Matrix found{part.layer, files.matrices.empty() ? matrix : find(part.name),
                                   find(part.cells)};
      if (found.path.empty() && part.is_optional) continue;
      is_whole = is_whole && !found.path.empty() && !found.cells.empty();
      files.matrices.push_back(found);
    }
    if (!is_whole) continue;
    if (others == nullptr) return files;
    for (size_t i = 1; i < files.matrices.size(); ++i)
      others->push_back(files.matrices[i].path.filename());
    for (const std::string& pattern : maker.passed_over)
      others->push_back(find(pattern).filename());
    return files;
  }
  return std::nullopt;
}

Names matrices_in(const fs::path& folder) {
  return mtx_sets_among(folder, list_folder(folder));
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
    for (const char* ending : {".tsv.gz", ".tsv", ".txt.gz", ".txt", ".csv.gz", ".csv"}) {
      std::error_code error;
      if (fs::is_regular_file(folder / (name + ending), error)) return folder / (name + ending);
    }
  }

  // GEO may give each file a prefix of its own, or have one list of features for a whole series.
  const Names sets = matrices_in(folder);
  Names found = list_folder(folder);
  std::erase_if(found, [&](const std::string& name) {
    const std::string_view plain = without(name, ".gz");
    const bool is_list =
        plain.ends_with(".tsv") || plain.ends_with(".txt") || plain.ends_with(".csv");
    return !is_list || std::ranges::none_of(
                           words, [&](const std::string& word) { return has_word(name, word); });
  });
  if (sets.size() <= 1 || words[0] == "barcodes") {
    if (sets.size() <= 1 && found.size() == 1) return folder / found[0];
    // Each file may have an accession of its own before the sample's name.
    const auto sample_of = [](const std::string& name) {
      return name.substr(std::min(name.size(), name.find('_')));
    };
    std::erase_if(found, [&](const std::string& name) {
      return !name.starts_with("GSM") || std::ranges::none_of(stems, [&](const std::string& own) {
        return sample_of(name).starts_with(sample_of(own) + ".");
      });
    });
  } else {
    // Another sample's own list may well be of other genes.
    std::erase_if(found, [&](const std::string& name) {
      const auto word =
          std::ranges::find_if(words, [&](const std::string& one) { return has_word(name, one); });
      const std::string start = name.substr(0, name.rfind(*word));
      const std::string twin = std::string(name).replace(start.size(), word->size(), "matrix");
      return std::ranges::any_of(sets, [&](const std::string& set) {
        return set.starts_with(twin.substr(0, twin.rfind('.', without(twin, ".gz").size() - 1)) +
                               ".mtx");
      });
    });
  }
  if (found.size() == 1) return folder / found[0];
  throw UserError("{} needs {}.tsv beside it, gzipped or not; add or rename that file",
                  matrix.string(), stems[0]);
}

}  // namespace

Names mtx_sets_among(const fs::path& folder, const Names& names) {
  Names sets, parts, plain;
  for (const std::string& name : names) {
    if (without(name, ".gz").ends_with(".mtx"))
      (set_led_by(folder / name, &parts) ? sets : plain).push_back(name);
  }
  // STARsolo puts other matrices beside the counts.
  const auto is_extra = [](const std::string& name) { return !has_word(name, "matrix"); };
  if (!std::ranges::all_of(plain, is_extra)) {
    std::erase_if(plain, [&](const std::string& name) {
      const std::string own_list = name.substr(0, name.rfind(".mtx"));
      const bool has_own_list = std::ranges::any_of(names, [&](const std::string& other) {
        return other.starts_with(own_list) && has_word(other, "barcodes");
      });
      return is_extra(name) && !name.starts_with("GSM") && !has_own_list;
    });
  }
  sets.insert(sets.end(), plain.begin(), plain.end());
  std::erase_if(sets, [&](const std::string& name) { return contains(parts, name); });
  std::ranges::sort(sets);
  return sets;
}

MtxFiles find_mtx_files(const fs::path& path, const std::string& genome) {
  const fs::path matrix = fs::is_directory(path) ? find_matrix(path, genome) : path;
  if (std::optional<MtxFiles> files = set_led_by(matrix)) return std::move(*files);
  const bool is_plain = has_word(matrix.filename(), "matrix");
  for (const std::string& name : is_plain ? Names() : matrices_in(matrix.parent_path())) {
    std::optional<MtxFiles> files = set_led_by(matrix.parent_path() / name);
    if (!files) continue;
    std::erase_if(files->matrices,
                  [&](const MtxFiles::Matrix& part) { return part.path != matrix; });
    if (files->matrices.empty()) continue;
    files->matrices[0].layer.clear();
    return std::move(*files);
  }
  const fs::path features = find_list(matrix, {"features", "genes"});
  return {.matrices = {{"", matrix, find_list(matrix, {"barcodes"})}}, .features = features};
}

}  // namespace scpipe::tenx
