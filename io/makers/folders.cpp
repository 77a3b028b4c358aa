#include "io/makers/folders.hpp"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/anndata/h5ad_shard.hpp"
#include "io/anndata/h5mu_shard.hpp"
#include "io/files/listing.hpp"
#include "io/files/unpack.hpp"
#include "io/hdf5/node.hpp"
#include "io/loom/loom_shard.hpp"
#include "io/makers/forms.hpp"
#include "io/makers/same_cells.hpp"
#include "io/table/dense_shard.hpp"
#include "io/tenx/h5_shard.hpp"
#include "io/tenx/mtx_files.hpp"
#include "io/zarr/store.hpp"

namespace scpipe {
namespace {

using Path = std::filesystem::path;
using Paths = std::vector<Path>;

constexpr int kDeepestFolder = 6;

// A folder with one of these has all its cells there: Cell Ranger's, Space Ranger's, Parse's and
// simpleaf's.
constexpr std::array kResultFolders{"per_sample_outs", "binned_outputs", "outs",
                                    "all-sample",      "all-well",       "af_quant"};

// Cell Ranger 2 writes the same cells into a folder for each genome.
constexpr std::array kGenomes{"hg19", "hg38", "GRCh37", "GRCh38",
                              "mm9",  "mm10", "GRCm38", "GRCm39"};
// Words in the names of archives that come with a matrix.
constexpr std::array kSideArchives{"analysis", "spatial", "fastq", "aux_outputs", "image"};
// Tables that come with a matrix.
constexpr std::array kSideTables{"obs.parquet",
                                 "_metadata.parquet",
                                 "cells.parquet",
                                 "transcripts.parquet",
                                 "_boundaries.parquet",
                                 "tissue_positions.parquet",
                                 "barcode_mappings.parquet"};

// A damaged file counts, so that its reader says what is wrong.
bool is_hdf5_matrix(const Path& path) {
  try {
    const tree::NodePtr root = hdf5::Node::open_file(path);
    return is_h5ad(*root) || is_mudata(*root) || is_loom(*root) ||
           !tenx::matrix_groups(*root).empty();
  } catch (const std::runtime_error&) {
    return !path.native().ends_with("molecule_info.h5");
  }
}

class Walk {
 public:
  explicit Walk(const ReadOptions& options) : options_(options) {}

  // Paths into archives come back as they would be written, and not as they are in scratch.
  Paths shards_in(const Path& shown, int depth) {
    const Path folder = through_archives(shown, options_.scratch);
    if (zarr::is_node(folder)) return zarr::is_node(folder / "obs") ? Paths{shown} : Paths();
    if (depth > kDeepestFolder) return {};
    const std::vector<std::string> names = list_folder(folder);
    if (Paths found = in_result_folder(shown, folder, names, depth); !found.empty()) return found;
    const std::vector<std::string> sets = tenx::mtx_sets_among(folder, names);
    Forms forms = forms_among(folder, names, sets);
    if (sets.size() == 1 && is_mtx_folder(Form(folder / sets[0]), forms)) {
      for (const auto& [cells, entries] : forms) {
        if (entries[0].path.filename() != sets[0]) pass_over(entries, shown, shown);
      }
      return {shown};
    }
    if (contains(names, options_.genome) && is_folder(folder / options_.genome)) {
      if (Paths found = shards_in(shown / options_.genome, depth + 1); !found.empty()) return found;
    }
    // Its reader asks which.
    if (is_of_several_genomes(folder, names)) return {shown};

    Paths files;
    for (const auto& [cells, entries] : forms) {
      if (!is_container(entries[0])) add_best(entries, shown, depth, files);
    }
    // What init's configs write beside the samples' folders mustn't hide those.
    const bool hides_folders = !std::ranges::all_of(files, is_result);
    for (const auto& [cells, entries] : forms) {
      if (!is_container(entries[0])) continue;
      const bool is_sample = entries[0].path.filename().native().starts_with("GSM");
      hides_folders && !is_sample ? pass_over(entries, shown, files[0])
                                  : add_best(entries, shown, depth, files);
    }
    std::ranges::sort(files);
    return files;
  }

  void log_choices() const {
    constexpr size_t kMostSaid = 4;
    for (size_t i = 0; i < choices_.size(); ++i) {
      log::write(i < kMostSaid ? log::Level::info : log::Level::debug,
                 choices_[i] + "; name a file or folder to choose another");
    }
    if (left_out_.empty()) return;
    log::warn(
        "{} beside what is read {} left out, though {} may hold other cells: {}; name {} too if "
        "you mean that",
        plural(std::ssize(left_out_), "path"), left_out_.size() == 1 ? "is" : "are",
        left_out_.size() == 1 ? "it" : "they", some_of(left_out_),
        left_out_.size() == 1 ? "it" : "them");
  }

 private:
  // By the cells that they hold, with the best form first.
  using Forms = std::map<std::string, std::vector<Form>>;

  static bool is_result(const Path& path) { return path.native().ends_with("_processed.h5ad"); }

  static Forms forms_among(const Path& folder, const std::vector<std::string>& names,
                           const std::vector<std::string>& sets) {
    const auto series_of = [](std::string name) {
      std::erase_if(name, is_digit);
      return name;
    };
    Forms forms;
    std::set<std::string> series;
    std::vector<Form> others;
    for (const std::string& name : names) {
      const Form entry(folder / name);
      const bool holds_cells = contains(sets, name) || may_hold_cells(entry);
      (holds_cells ? forms[entry.cells] : others).push_back(entry);
      if (holds_cells && is_table(entry)) series.insert(series_of(name));
    }
    // plate2.csv goes with plate1.csv, even if it has too few wells to pass for counts alone.
    for (const Form& entry : others) {
      if (series.contains(series_of(entry.path.filename()))) forms[entry.cells].push_back(entry);
    }
    for (auto& [cells, entries] : forms) std::ranges::stable_sort(entries, {}, &Form::penalty);
    return forms;
  }

  Paths in_result_folder(const Path& shown, const Path& folder,
                         const std::vector<std::string>& names, int depth) {
    for (const std::string_view results : kResultFolders) {
      if (!contains(names, results) || !is_folder(folder / results)) continue;
      const bool was_within = std::exchange(is_within_results_, true);
      Paths found = shards_in(shown / results, depth + 1);
      is_within_results_ = was_within;
      if (found.empty()) continue;
      if (results != "outs")
        choices_.push_back(fmt::format("of {}, only {} is read", shown.string(), results));
      for (const std::string& name : names) {
        if (is_folder(folder / name / results)) left_out_.push_back(shown / name);
      }
      return found;
    }
    return {};
  }

  // Whether the folder is that of its one mtx file, and not one of several samples or forms.
  bool is_mtx_folder(const Form& set, const Forms& forms) const {
    constexpr int kFilteredOverRaw = 500;
    if (set.path.filename().native().starts_with("GSM")) return false;
    if (forms.at(set.cells)[0].penalty + kFilteredOverRaw < set.penalty) return false;
    return set.cells.starts_with('/') || std::ranges::none_of(forms, [&](const auto& other) {
             const Form& best = other.second[0];
             return other.first != set.cells && !is_container(best) && !is_result(best.path) &&
                    compare_names(set.path, best.path, options_) == Overlap::different;
           });
  }

  // Notes what isn't read beside `read`, if it may have cells that this lacks.
  void pass_over(const std::vector<Form>& entries, const Path& shown, const Path& read) {
    const Form& best = entries[0];
    const std::string name = lower_case(best.path.filename().native());
    if (is_within_results_ || is_result(best.path)) return;
    const Path path = shown / best.path.filename();
    if (!is_container(best)) {
      if (compare_names(read, path, options_) == Overlap::different) left_out_.push_back(path);
    } else if (best.is_folder) {
      for (const Path& shard : Walk(options_).shards_in(path, kDeepestFolder - 1))
        left_out_.push_back(shard);
    } else if (std::ranges::none_of(
                   kSideArchives, [&](const char* word) { return name.find(word) != name.npos; })) {
      left_out_.push_back(path);  // unpacking it to look might take minutes
    }
  }

  static bool is_table(const Form& entry) {
    return contains(std::array{".csv", ".tsv", ".txt"}, entry.ending) && !entry.is_folder;
  }

  static bool is_of_several_genomes(const Path& folder, const std::vector<std::string>& names) {
    const bool has_only_genomes =
        contains(std::array{"filtered_gene_bc_matrices", "raw_gene_bc_matrices"},
                 (folder / "").parent_path().filename());
    return std::ranges::count_if(names, [&](const std::string& name) {
             return (has_only_genomes || contains(kGenomes, name)) && is_folder(folder / name);
           }) > 1;
  }

  static bool is_container(const Form& entry) {
    if (entry.is_folder) return !zarr::is_node(entry.path);
    return contains(std::array{".zip", ".tar", ".tgz"}, entry.ending) &&
           !entry.path.native().ends_with(".zarr.zip");
  }

  static bool may_hold_cells(const Form& entry) {
    const std::string name = entry.path.filename();
    if (entry.is_folder) return true;
    if (entry.ending == ".h5") return is_hdf5_matrix(entry.path);
    if (entry.ending == ".parquet") {
      return !contains(kGeneTables, name) &&
             std::ranges::none_of(kSideTables, [&](std::string_view table) {
               return table == "cells.parquet" ? is_beside_xenium(entry.path)
                                               : name.ends_with(table);
             });
    }
    if (is_table(entry)) return dense::looks_like_counts(entry.path);
    // Xenium's stores for its viewer are large, and none is AnnData.
    const bool is_of_viewer =
        name.ends_with(".zarr.zip") &&
        std::filesystem::exists(entry.path.parent_path() / "experiment.xenium");
    return !entry.ending.empty() && entry.ending != ".mtx" && !is_of_viewer;
  }

  static bool is_beside_xenium(const Path& table) {
    const std::string name = table;
    const std::string matrix = name.substr(0, name.rfind("cells.parquet")) + "cell_feature_matrix";
    return name.ends_with("cells.parquet") &&
           (std::filesystem::exists(matrix + ".h5") || is_folder(matrix));
  }

  // Words such as raw and out may name samples too.
  bool is_another_sample(const Form& chosen, const Path& shard, const Form& other,
                         const Path& beside, int depth) const {
    const auto is_makers = [](const Form& entry) {
      return entry.cells.starts_with('/') ||
             entry.path.filename().native().find("_bc_matri") != std::string::npos;
    };
    if (is_makers(chosen) && is_makers(other)) return false;
    const bool is_walked = other.is_folder || is_archive(other.path);
    if (is_walked && Walk(options_).shards_in(beside, depth + 1) != Paths{beside}) return false;
    const Overlap overlap = compare_names(shard, beside, options_);
    if (overlap != Overlap::unknown) return overlap == Overlap::different;
    throw UserError(
        "{} and {} are named as two forms of one sample, but their cells are named differently; "
        "name the one that you mean in the input, or both if they are two samples",
        shard.string(), beside.string());
  }

  // Of the forms of some cells, the first that has any.
  void add_best(const std::vector<Form>& entries, const Path& shown, int depth, Paths& shards) {
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      const Path path = shown / entry->path.filename();
      const Paths found =
          entry->is_folder || is_archive(entry->path) ? shards_in(path, depth + 1) : Paths{path};
      if (found.empty()) continue;
      shards.insert(shards.end(), found.begin(), found.end());
      std::vector<std::string> others;
      for (auto other = entry + 1; other != entries.end(); ++other) {
        const Path beside = shown / other->path.filename();
        if (found.size() == 1 && is_another_sample(*entry, found[0], *other, beside, depth)) {
          shards.push_back(beside);
        } else {
          others.push_back(other->path.filename());
        }
      }
      if (!others.empty())
        choices_.push_back(
            fmt::format("{} is read, and not {}", path.string(), fmt::join(others, " or ")));
      return;
    }
  }

  const ReadOptions& options_;
  std::vector<std::string> choices_, left_out_;
  bool is_within_results_ = false;  // where the maker's other folders hold the same cells
};

// Files side by side may hold the same cells under any names.
void refuse_copies(const Paths& shards, const ReadOptions& options) {
  std::map<Path, Paths> by_folder;
  for (const Path& shard : shards) by_folder[shard.parent_path()].push_back(shard);
  for (const auto& [folder, files] : by_folder) {
    if (files.size() < 2) continue;
    for (const auto& [file, of] : find_copies(files, options)) {
      throw UserError(
          "{} has cells of {}, with their barcodes and counts, so they would count twice; name "
          "the files that you mean, and not their folder",
          files[file].string(), files[of].string());
    }
  }
}

}  // namespace

Paths shards_at(const Path& path, const ReadOptions& options, bool refuses_copies) {
  if (!is_folder(through_archives(path, options.scratch))) return {path};
  Walk walk(options);
  const Paths found = walk.shards_in(path, 0);
  walk.log_choices();
  if (refuses_copies) refuse_copies(found, options);
  return found.empty() ? Paths{path} : found;
}

}  // namespace scpipe
