#include "io/makers/forms.hpp"

#include <fmt/format.h>

#include <array>

#include "core/text.hpp"
#include "io/files/listing.hpp"

namespace scpipe {
namespace {

// Folders side by side that count the same cells, the best first: STARsolo's and Visium HD's.
constexpr std::array<std::array<std::string_view, 6>, 2> kAlternatives{
    {{"Gene", "GeneFull", "GeneFull_Ex50pAS", "GeneFull_ExonOverIntron", "Velocyto", "SJ"},
     {"square_008um", "square_016um", "square_002um", "square_"}}};

struct Word {
  std::string_view text;
  int penalty = 0;
  std::string_view phrase{};  // where only this is a maker's; alone, the word may name a sample
};

// Names that differ only in these words hold the same cells. The least sum is read.
constexpr auto kFormWords = std::to_array<Word>({{"filtered", -800},
                                                 {"raw", -200},
                                                 {"unfiltered", 400},
                                                 {"normalised", 1600},
                                                 {"normalized", 1600},
                                                 {"tpm", 1600},
                                                 {"fpkm", 1600},
                                                 {"feature", 0},
                                                 {"probe", 100, "probe_bc"},
                                                 {"rsec", 0},
                                                 {"dbec", 100},
                                                 {"molspercell", 0},
                                                 {"readspercell", 1600},
                                                 {"modified", 100, "filtered_modified"},
                                                 {"seurat", 100, "filtered_seurat"},
                                                 {"binned", 0, "binned_outputs"},
                                                 {"segmented", 100, "segmented_outputs"},
                                                 {"mex", 0},
                                                 {"h5", 0}});
// Nor do these tell one sample's file from another's, though they may be all of a folder's name.
constexpr auto kMatrixWords = std::to_array<Word>({{"cellbender", -100},
                                                   {"counts", 0},
                                                   {"umi", 0},
                                                   {"bc", 0},
                                                   {"matrix", 0},
                                                   {"adata", 0},
                                                   {"out", 50},
                                                   {"output", 50}});
// The same for their endings, the best first. A folder has none.
constexpr std::array kEndings{".h5ad",    ".h5mu", ".h5",  ".zarr", ".loom", "",     ".mtx",
                              ".parquet", ".zip",  ".tar", ".tgz",  ".csv",  ".tsv", ".txt"};

}  // namespace

Form::Form(const std::filesystem::path& where) : path(where), is_folder(scpipe::is_folder(where)) {
  std::filesystem::path name = where.filename();
  if (name.extension() == ".gz") name.replace_extension();
  const auto* known = std::ranges::find(kEndings, name.extension().native());
  if (known != kEndings.end()) name.replace_extension();
  if (name.extension() == ".zarr") name.replace_extension();
  ending = known != kEndings.end() ? *known : "";
  penalty = static_cast<int>(std::ranges::find(kEndings, ending) - kEndings.begin());
  const std::string stem = name;
  weigh_words(stem);
  for (const auto& names : kAlternatives) {
    const auto* own = std::ranges::find_if(names, [&](std::string_view one) {
      return one.ends_with('_') ? stem.starts_with(one) : stem == one;
    });
    if (own == names.end() || !is_folder) continue;
    cells = fmt::format("/{}", names[0]);
    penalty = static_cast<int>(own - names.begin());
  }
}

void Form::weigh_words(std::string stem) {
  // CellBender writes a file for each false positive rate. Its default comes first.
  if (const size_t rate = stem.find("_FPR_0."); rate != stem.npos) {
    const size_t end = std::min(stem.size(), stem.find('_', rate + 5));
    penalty += stem.substr(rate, end - rate) == "_FPR_0.01" ? 0 : 20;
    stem.erase(rate, end - rate);
  }
  const bool is_matrix = !is_folder || stem.ends_with("_matrix");
  bool says_matrix = false;
  for (size_t begin = 0, end = 0; begin < stem.size(); begin = end + 1) {
    end = std::min(stem.size(), stem.find_first_of("_-.", begin));
    const std::string word = stem.substr(begin, end - begin), lower = lower_case(word);
    const auto* form = std::ranges::find(kFormWords, lower, &Word::text);
    const auto* usual = std::ranges::find(kMatrixWords, lower, &Word::text);
    if (form != kFormWords.end() && stem.find(form->phrase) != stem.npos) {
      penalty += form->penalty;
    } else if (is_matrix && usual != kMatrixWords.end()) {
      penalty += usual->penalty;
      says_matrix = true;
    } else {
      cells += word + "_";
    }
  }
  if (cells.empty() && says_matrix) cells = "/matrix";
}

}  // namespace scpipe
