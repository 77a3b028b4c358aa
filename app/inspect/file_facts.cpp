#include "app/inspect/file_facts.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/progress.hpp"
#include "io/parquet/outline.hpp"
#include "io/shard.hpp"
#include "pipeline/input/repeated_files.hpp"
#include "pipeline/input/shard_matrices.hpp"
#include "pipeline/machine/resources.hpp"

namespace scpipe::inspect {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kValuesOfMatrix = 3'000'000;
constexpr int64_t kValuesOfAllFiles = 24'000'000;
constexpr int64_t kFewestValues = 50'000;
constexpr int64_t kMostTripletsOpened = 10'000'000;
constexpr size_t kFilesSpread = 8;
constexpr size_t kMostKindsSampled = 32;

// The readers speak of config keys, for which these commands have flags.
std::string with_flags(std::string message) {
  for (const std::string name : {"genome", "genes", "modality", "cells"}) {
    const std::string key = "input." + name;
    if (const size_t place = message.rfind(key); place != std::string::npos) {
      message.replace(place, key.size(), "--" + name);
    }
  }
  return message;
}

int64_t bytes_of(const std::vector<fs::path>& files) {
  int64_t bytes = 0;
  for (const fs::path& file : files) {
    std::error_code error;
    const auto size = fs::file_size(file, error);
    bytes += error ? 0 : static_cast<int64_t>(size);
  }
  return bytes;
}

// Reads one file's header and, with a budget of values above 0, a sample of it.
class Inspector {
 public:
  Inspector(const fs::path& path, const Request& request, Depth depth, int64_t budget)
      : request_(request), depth_(depth), budget_(budget), facts_{.path = path} {
    facts_.is_sampled = budget > 0;
  }

  FileFacts facts() {
    try {
      if (!outline()) open();
    } catch (const UserError& error) {
      return {.path = facts_.path, .fault = with_flags(error.what())};
    }
    return std::move(facts_);
  }

 private:
  // Returns whether an outline is all that can be had at once.
  bool outline() {
    const std::optional<ParquetOutline> header = outline_parquet(facts_.path, 0);
    if (!header) return false;
    facts_.gene_table =
        request_.read.genes.empty() ? gene_table_near(facts_.path) : request_.read.genes;
    const bool is_lists = header->cells.has_value();
    const bool opens_at_once =
        is_lists ? !facts_.gene_table.empty() : header->values.stored_values <= kMostTripletsOpened;
    if (opens_at_once || depth_.needs_genes) return false;

    facts_.format = header->format;
    facts_.bytes = bytes_of({facts_.path});
    facts_.cells = header->cells;
    facts_.matrix_keys = {"X"};
    if (!facts_.is_sampled) return true;
    ParquetOutline closer = outline_parquet(facts_.path, budget_).value();
    facts_.matrices.push_back(
        {.key = "X", .type = closer.type, .sample = std::move(closer.values)});
    if (MatrixFacts& matrix = facts_.matrices.back(); matrix.sample.traits.largest < kLargestLogged)
      matrix.content.kind = ValueKind::logged;
    describe_obs({closer.obs}, facts_);
    facts_.notes.emplace_back(is_lists
                                  ? "its genes are in a table of their own; name it with --genes"
                                  : "counting its cells and genes would take a pass over it");
    return true;
  }

  void open() {
    ReadOptions options = request_.read;
    options.genes = facts_.gene_table;
    const std::unique_ptr<Shard> shard = open_shard(facts_.path, options);
    facts_.format = shard->format();
    facts_.bytes = bytes_of(shard->files());
    facts_.digest = digest_of(shard->files());
    facts_.cells = shard->cells();
    facts_.genes = shard->matrix() ? shard->matrix()->columns() : std::ssize(shard->var().index);
    if (shard->matrix()) facts_.matrix_keys.push_back(shard->matrix_key());
    for (const std::string& key : shard->other_keys()) {
      (is_matrix_key(key) ? facts_.matrix_keys : facts_.other_keys).push_back(key);
    }
    facts_.record = Record::of(*shard);
    facts_.is_pseudobulk = is_pseudobulk(shard->obs({}).names());
    if (!facts_.is_sampled) return;
    const Table var = shard->var();
    const MatrixJudge judge(*shard, var, facts_.record, 1);
    for (const std::string& key : facts_.matrix_keys) {
      sample(*shard, key);
      if (facts_.matrices.back().fault.empty())
        facts_.matrices.back().content = judge.judge(key).content;
    }
    sample_obs(*shard, budget_, facts_);
    for (const std::string& key : facts_.other_keys) {
      const std::string name = key.substr(key.find('/') + 1);
      if (!key.starts_with("obsm/") || !contains(facts_.other_keys, "uns/" + name)) continue;
      const Element entry = optional_element(*shard, "uns/" + name);
      const auto* table =
          entry.get<Mapping>() ? find_as<Table>(*entry.get<Mapping>(), {"var"}) : nullptr;
      if (table != nullptr) facts_.features[name] = table->index.to_vector();
    }
    for (const std::string& warning : shard->warnings())
      facts_.notes.push_back(with_flags(warning));
  }

  void sample(Shard& shard, const std::string& key) {
    constexpr int64_t kMatricesInFull = 3;
    const int64_t budget =
        budget_ * kMatricesInFull / std::max(std::ssize(facts_.matrix_keys), kMatricesInFull);
    MatrixFacts& matrix = facts_.matrices.emplace_back(MatrixFacts{key});
    const bool is_own = key == shard.matrix_key();
    try {
      const std::shared_ptr<MatrixSource> source =
          is_own ? shard.matrix() : shard.other_matrix(key);
      matrix.type = source->stored_type();
      matrix.genes = genes_of(shard, key == "raw" ? "raw/var" : "var", is_own);
      const auto& marked = matrix.genes->mitochondrial;
      matrix.sample =
          sample_matrix(*source, shard.cells(), marked ? marked->genes : Mask(source->columns()),
                        budget, facts_.path);
    } catch (const UnsupportedElement& fault) {
      matrix.fault = fault.what();
    } catch (const UserError& fault) {
      if (is_own) throw;
      matrix.fault = fault.what();
    }
  }

  std::shared_ptr<const GeneFacts> genes_of(Shard& shard, const std::string& key, bool is_own) {
    std::shared_ptr<const GeneFacts>& genes = tables_[key];
    if (genes) return genes;
    Table var = is_own ? shard.var() : *shard.other_element(key).get<Table>();
    std::optional<Mitochondrial> mitochondrial = find_mitochondrial(var);
    return genes = std::make_shared<const GeneFacts>(
               GeneFacts{std::move(var), std::move(mitochondrial)});
  }

  const Request& request_;
  Depth depth_;
  int64_t budget_;
  FileFacts facts_;
  std::map<std::string, std::shared_ptr<const GeneFacts>> tables_;
};

std::vector<size_t> choose_files(const std::vector<FileFacts>& headers) {
  std::set<size_t> chosen;
  for (size_t i = 0; i < kFilesSpread; ++i)
    chosen.insert(i * (headers.size() - 1) / (kFilesSpread - 1));
  // Formats and matrices first, since separately filtered files all differ in their genes.
  for (const bool by_genes : {false, true}) {
    std::set<std::tuple<std::string, std::vector<std::string>, int64_t>> kinds;
    for (size_t i = 0; i < headers.size() && kinds.size() < kMostKindsSampled; ++i) {
      const FileFacts& file = headers[i];
      if (file.cells == 0) continue;
      const int64_t genes = by_genes ? file.genes.value_or(0) : 0;
      if (kinds.emplace(file.format, file.matrix_keys, genes).second) chosen.insert(i);
    }
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace

Look MatrixFacts::kind() const {
  if (sample.has_non_finite) return Look::not_finite;
  if (sample.nonzeros == 0) return Look::zeros;
  if (sample.traits.negative) return Look::scaled;
  constexpr std::array kLooks{Look::fractions, Look::normalised, Look::logged,
                              Look::scaled,    Look::scaled,     Look::mixed};
  return sample.traits.fractional ? kLooks.at(static_cast<size_t>(content.kind)) : Look::counts;
}

const MatrixFacts* FileFacts::matrix(const std::string& key) const {
  for (const MatrixFacts& candidate : matrices) {
    if (candidate.key == key) return &candidate;
  }
  return nullptr;
}

std::vector<FileFacts> look_at(const std::vector<FoundFile>& files, const Request& request,
                               Depth depth) {
  Communicator alone;
  const int threads = claim_cores({.keep_binding = true}, alone);
  std::vector<FileFacts> facts(files.size());
  const auto look = [&](const std::vector<size_t>& which, int64_t budget) {
    Progress progress(budget > 0 ? "sampling" : "reading headers", std::ssize(which), "files");
    parallel_for(which.size(), threads, [&](size_t i, int) {
      FileFacts& file = facts[which[i]];
      file = Inspector(files[which[i]].path, request, depth, budget).facts();
      progress.advance();
    });
  };
  std::vector<size_t> chosen(files.size());
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = i;
  if (!depth.samples_every_file && files.size() > kMostKindsSampled) {
    look(chosen, 0);
    chosen = choose_files(facts);
  }
  look(chosen, std::clamp(kValuesOfAllFiles / std::ssize(chosen), kFewestValues, kValuesOfMatrix));
  return facts;
}

}  // namespace scpipe::inspect
