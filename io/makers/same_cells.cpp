#include "io/makers/same_cells.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/lists.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace scpipe {
namespace {

constexpr size_t kShortestBarcode = 8;

Strings names_of(Shard& shard) {
  return shard.cell_names({0, shard.cells()});
}

// A cell's counts by the genes' names.
using Profile = std::map<std::string_view, double>;

// One file, and which of its rows have the barcodes that any file barcodes for comparison.
class SampledFile {
 public:
  static constexpr size_t kSampled = 16;

  SampledFile(const std::filesystem::path& path, ReadOptions options) {
    options.matrix = {"layers/counts", "X"};
    options.threads = 1;
    shard_ = open_shard(path, options);
    // What scpipe wrote has a record of its inputs, which tells more.
    if (!contains(shard_->other_keys(), "uns/scpipe")) names_ = names_of(*shard_);
  }

  // Those with the lowest hashes, so that files with one list of barcodes some the same.
  std::vector<std::string> some_barcodes() const {
    std::map<size_t, std::string_view> lowest;
    for (size_t row = 0; row < names_.size(); ++row) {
      const std::string_view barcode = barcode_of(names_[row]);
      const size_t hash = std::hash<std::string_view>()(barcode);
      if (lowest.size() == kSampled && hash > lowest.rbegin()->first) continue;
      lowest.emplace(hash, barcode);
      if (lowest.size() > kSampled) lowest.erase(std::prev(lowest.end()));
    }
    return mapped(lowest, [](const auto& entry) { return std::string(entry.second); });
  }

  void look_for(const std::unordered_set<std::string_view>& wanted) {
    for (size_t row = 0; row < names_.size(); ++row) {
      const auto found = wanted.find(barcode_of(names_[row]));
      if (found != wanted.end()) rows_.emplace(*found, row);
    }
    names_ = {};
  }

  const std::multimap<std::string_view, int64_t>& rows() const { return rows_; }
  Shard& shard() const { return *shard_; }

  const Profile& profile(int64_t row) {
    if (!matrix_) {
      matrix_ = shard_->matrix();
      genes_ = shard_->var().index;
      for (size_t gene = 0; gene < genes_.size(); ++gene) known_.insert(genes_[gene]);
      if (matrix_) matrix_->expect({0, shard_->cells()});
    }
    const auto [place, is_new] = profiles_.try_emplace(row);
    if (!is_new || !matrix_) return place->second;
    BlockBuilder builder;
    builder.begin({.rows = 1, .source_genes = matrix_->columns(), .genes = matrix_->columns()});
    matrix_->reader()->read({row, row + 1}, builder);
    const Block block = builder.finish();
    const auto number = [](const void* values, DType type, size_t index) {
      return with_type(type, [&](auto zero) {
        return static_cast<double>(static_cast<const decltype(zero)*>(values)[index]);
      });
    };
    for (uint32_t i = 0; i < block.entries; ++i) {
      const auto gene = static_cast<size_t>(number(block.genes, block.gene_type, i));
      place->second[genes_[gene]] += number(block.values, block.value_type, i);
    }
    return place->second;
  }

  // Those of another file's counts whose genes this one has.
  Profile of_own_genes(Profile profile) const {
    std::erase_if(profile, [&](const auto& entry) { return !known_.contains(entry.first); });
    return profile;
  }

 private:
  std::unique_ptr<Shard> shard_;
  std::shared_ptr<MatrixSource> matrix_;
  Strings names_, genes_;
  std::unordered_set<std::string_view> known_;
  std::multimap<std::string_view, int64_t> rows_;
  std::map<int64_t, Profile> profiles_;
};

// Whether `part` has no count that `whole` lacks, and most of those that it has.
bool is_within(const Profile& part, const Profile& whole) {
  double in_part = 0, in_whole = 0;
  for (const auto& [gene, count] : whole) in_whole += count;
  for (const auto& [gene, count] : part) {
    const auto there = whole.find(gene);
    if (there == whole.end() || there->second < count) return false;
    in_part += count;
  }
  return 2 * in_part >= in_whole;
}

bool repeats_cells(SampledFile& file, const std::vector<std::string>& some, SampledFile& other) {
  // Cells of very few counts are alike by chance.
  constexpr size_t kLeastEvidence = 30;
  size_t alike = 0, unlike = 0, evidence = 0;
  for (const std::string& barcode : some) {
    if (2 * unlike >= some.size()) return false;
    size_t entries = 0;
    for (auto [match, end] = other.rows().equal_range(barcode); match != end; ++match) {
      const Profile& stored = other.profile(match->second);
      const Profile own = other.of_own_genes(file.profile(file.rows().find(barcode)->second));
      const Profile its = file.of_own_genes(stored);
      if (is_within(own, its) || is_within(its, own))
        entries = std::min(own.size(), its.size()) + 1;
    }
    ++(entries > 0 ? alike : unlike);
    evidence += entries > 0 ? entries - 1 : 0;
  }
  return alike > unlike && evidence >= kLeastEvidence;
}

// The other files that have all these barcodes. Slides of spots all do, so a few must serve.
std::vector<size_t> likely_holders(
    size_t file, const std::vector<std::string>& some,
    const std::unordered_map<std::string_view, std::set<size_t>>& holders) {
  constexpr size_t kMostTried = 64;
  std::map<size_t, size_t> shared;
  for (const std::string& barcode : some) {
    const std::set<size_t>& all = holders.at(barcode);
    auto holder = all.find(file);
    for (size_t back = 0; back < kMostTried / 2 && holder != all.begin(); ++back) --holder;
    for (size_t tried = 0; holder != all.end() && tried < kMostTried; ++tried) ++shared[*holder++];
  }
  std::vector<size_t> likely;
  for (const auto& [other, count] : shared) {
    if (other != file && count == some.size()) likely.push_back(other);
  }
  return likely;
}

bool extends(const std::string& name, const std::string& other) {
  return name.size() > other.size() && name.starts_with(other) && !is_digit(name[other.size()]);
}

}  // namespace

std::string_view barcode_of(std::string_view name) {
  size_t first = name.npos, last = 0;
  for (size_t begin = 0, end = 0; begin < name.size(); begin = end + 1) {
    end = std::min(name.size(), name.find_first_not_of("ACGT", begin));
    if (end - begin < kShortestBarcode) continue;
    first = std::min(first, begin);
    last = end;
  }
  return first == name.npos ? name : name.substr(first, last - first);
}

Overlap compare_names(const std::filesystem::path& one, const std::filesystem::path& other,
                      const ReadOptions& options) {
  Strings few, many;
  try {
    few = names_of(*open_shard(one, options));
    many = names_of(*open_shard(other, options));
  } catch (const std::runtime_error&) {
    return Overlap::same;
  }
  if (few.size() > many.size()) std::swap(few, many);
  std::unordered_set<std::string_view> lacking;
  for (size_t row = 0; row < few.size(); ++row) lacking.insert(barcode_of(few[row]));
  const size_t distinct = lacking.size();
  for (size_t row = 0; row < many.size(); ++row) lacking.erase(barcode_of(many[row]));
  if (2 * lacking.size() <= distinct) return Overlap::same;
  const auto has_bases = [](std::string_view name) {
    const std::string_view barcode = barcode_of(name);
    return barcode.size() >= kShortestBarcode &&
           barcode.find_first_not_of("ACGT") >= kShortestBarcode;
  };
  return has_bases(few[0]) && has_bases(many[0]) ? Overlap::different : Overlap::unknown;
}

std::vector<Copy> find_copies(const std::vector<std::filesystem::path>& files,
                              const ReadOptions& options) {
  std::vector<std::optional<SampledFile>> sampled(files.size());
  std::vector<std::vector<std::string>> barcodes(files.size());
  parallel_for(files.size(), options.threads, [&](size_t file, int) {
    try {
      barcodes[file] = sampled[file].emplace(files[file], options).some_barcodes();
    } catch (const std::runtime_error&) {
      sampled[file].reset();  // whatever reads it will say why
    }
  });
  std::unordered_set<std::string_view> wanted;
  for (const std::vector<std::string>& some : barcodes) wanted.insert(some.begin(), some.end());
  std::unordered_map<std::string_view, std::set<size_t>> holders;
  for (size_t file = 0; file < files.size(); ++file) {
    if (!sampled[file]) continue;
    sampled[file]->look_for(wanted);
    for (const auto& [barcode, row] : sampled[file]->rows()) holders[barcode].insert(file);
  }

  std::vector<Copy> copies;
  for (size_t file = 0; file < files.size(); ++file) {
    for (const size_t other : likely_holders(file, barcodes[file], holders)) {
      SampledFile &own = *sampled[file], &its = *sampled[other];
      const bool is_twin = own.shard().format() == its.shard().format() &&
                           own.shard().cells() == its.shard().cells();
      if (is_twin && !extends(files[file].stem(), files[other].stem())) continue;
      try {
        if (repeats_cells(own, barcodes[file], its)) copies.push_back({file, other});
      } catch (const std::runtime_error&) {
        continue;  // whatever reads the rows will say what is wrong with them
      }
    }
  }
  return copies;
}

}  // namespace scpipe
