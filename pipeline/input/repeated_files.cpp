#include "pipeline/input/repeated_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "core/file.hpp"
#include "pipeline/input/unique_names.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;

class RepeatFinder {
 public:
  RepeatFinder(const std::vector<ListedFile>& files, const ReadOptions& options)
      : files_(files), options_(options) {
    for (size_t file = 0; file < files.size(); ++file) {
      by_fingerprint_.emplace(files[file].fingerprint(), file);
      by_name_.emplace(files[file].path.filename(), file);
      paths_.insert(files[file].path);
    }
  }

  std::vector<Repeat> repeats() {
    const bool has_cells = !std::ranges::all_of(files_, &ListedFile::is_pseudobulk);
    std::vector<Repeat> found;
    for (size_t file = 0; file < files_.size(); ++file) {
      if (files_[file].is_pseudobulk && has_cells) {
        found.push_back({file, "its rows are sums of cells"});
      } else if (const auto filtered = filtered_twin(files_[file].path)) {
        found.push_back({file, "it has the droplets of " + filtered->string()});
      } else if (const auto source = source_of(file)) {
        found.push_back({file, "scpipe made it from " + files_[*source].path.string()});
      } else if (const auto sibling = sibling_of(file)) {
        found.push_back({file,
                         fmt::format("it has cells of {}, which scpipe made from the same input",
                                     files_[*sibling].path.string()),
                         false});
      }
    }
    return found;
  }

 private:
  std::optional<fs::path> filtered_twin(const fs::path& path) const {
    std::string name = path.string();
    const size_t word =
        std::min(name.rfind("raw_feature_bc_matri"), name.rfind("raw_gene_bc_matri"));
    if (word == name.npos || !paths_.contains(name.replace(word, 3, "filtered")))
      return std::nullopt;
    return name;
  }

  std::optional<size_t> source_of(size_t file) const {
    const Record& record = *files_[file].record;
    for (const std::string& origin : record.origins) {
      const auto source = by_fingerprint_.find(origin);
      if (source != by_fingerprint_.end() && source->second != file) return source->second;
    }
    if (const auto source = renamed_source_of(file)) return source;
    // An input may have been saved again since, or another may have got its name.
    for (const std::string& input : record.inputs) {
      for (auto [source, end] = by_name_.equal_range(fs::path(input).filename()); source != end;
           ++source) {
        const ListedFile& other = files_[source->second];
        const bool is_peer = other.record->exists && other.record->run == record.run;
        std::error_code ignored;
        const bool may_be_it =
            fs::equivalent(input, other.path, ignored) || !fs::exists(input, ignored);
        if (!is_peer && may_be_it && share_cells(file, source->second)) return source->second;
      }
    }
    return std::nullopt;
  }

  // One that would have an origin's fingerprint under the name of an input that is gone.
  std::optional<size_t> renamed_source_of(size_t file) const {
    constexpr int kMostTried = 8;
    const Record& record = *files_[file].record;
    const std::set<std::string> origins(record.origins.begin(), record.origins.end());
    int tried = 0;
    for (const std::string& input : record.inputs) {
      std::error_code ignored;
      if (fs::exists(input, ignored) || ++tried > kMostTried) continue;
      for (size_t other = 0; other < files_.size(); ++other) {
        if (files_[other].record->run == record.run) continue;
        ListedFile as_it_was = files_[other];
        as_it_was.path = input;
        if (origins.contains(as_it_was.fingerprint()) && share_cells(file, other)) return other;
      }
    }
    return std::nullopt;
  }

  // Among the files that were asked about before.
  std::optional<size_t> sibling_of(size_t file) {
    const Record& record = *files_[file].record;
    std::set<size_t> others;
    for (const std::vector<std::string>* sources : {&record.origins, &record.inputs}) {
      for (const std::string& source : *sources) {
        std::vector<size_t>& results = results_of_[source];
        others.insert(results.begin(), results.end());
        results.push_back(file);
      }
    }
    for (const size_t other : others) {
      const Record& its = *files_[other].record;
      const bool are_one_set = its.run == record.run && its.inputs != record.inputs;
      if (!are_one_set && share_cells(file, other)) return other;
    }
    return std::nullopt;
  }

  Strings names_in(size_t file) const {
    return open_shard(files_[file].path, options_)->cell_names({0, files_[file].cells});
  }

  // Barcodes repeat between samples too, but only a few. A run may have added a sample's name.
  bool share_cells(size_t result, size_t other) const {
    const Strings own = names_in(result);
    const Strings others = names_in(other);
    const NameIndex index = NameIndex::of(others);
    int64_t shared = 0;
    for (size_t cell = 0; cell < own.size(); ++cell) {
      const std::string_view name = own[cell];
      const bool is_there = index.find(name) >= 0 ||
                            index.find(name.substr(0, name.rfind('-'))) >= 0 ||
                            index.find(name.substr(name.rfind('_') + 1)) >= 0;
      shared += is_there ? 1 : 0;
    }
    const int64_t inputs = std::max<int64_t>(std::ssize(files_[result].record->inputs), 1);
    return 2 * shared > std::min(files_[result].cells / inputs, files_[other].cells);
  }

  const std::vector<ListedFile>& files_;
  const ReadOptions& options_;
  std::map<std::string, size_t> by_fingerprint_;
  std::multimap<fs::path, size_t> by_name_;
  std::set<fs::path> paths_;
  std::map<std::string, std::vector<size_t>> results_of_;
};

}  // namespace

std::string ListedFile::fingerprint() const {
  return fingerprint_of(fmt::format("{} {} {} {}", path.filename().string(), bytes, cells, digest));
}

std::string digest_of(const std::vector<fs::path>& files) {
  constexpr int64_t kPieces = 6, kPieceBytes = 2048, kMostFiles = 4;
  std::string bytes;
  for (const fs::path& path : std::span(files).first(std::min<size_t>(files.size(), kMostFiles))) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) continue;
    const File file = File::open_to_read(path);
    const int64_t size = file.size();
    std::string piece(std::min(size, kPieceBytes), '\0');
    for (int64_t i = 0; i < kPieces; ++i) {
      file.read((size - std::ssize(piece)) / kPieces * i, std::as_writable_bytes(std::span(piece)));
      bytes += piece;
    }
  }
  return fingerprint_of(bytes);
}

bool is_pseudobulk(const std::vector<std::string>& obs_columns) {
  return contains(obs_columns, "n_obs_aggregated");
}

std::vector<Repeat> find_repeats(const std::vector<ListedFile>& files, const ReadOptions& options) {
  return RepeatFinder(files, options).repeats();
}

}  // namespace scpipe
