#include "app/init/batches.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace scpipe::init {
namespace {

using inspect::ColumnFacts;
using inspect::FileFacts;

constexpr int64_t kMostBatches = 200;
// The likeliest first, in lower case and without their punctuation.
constexpr std::array kBatchNames{"batch",      "batchid",    "sample",    "sampleid",  "samplename",
                                 "origident",  "library",    "libraryid", "channel",   "lane",
                                 "donorid",    "donor",      "patientid", "patient",   "subject",
                                 "individual", "replicate",  "plate",     "datasetid", "dataset",
                                 "study",      "experiment", "stim"};

const ColumnFacts* find_column(const FileFacts& file, const std::string& name) {
  for (const ColumnFacts& column : file.obs) {
    if (column.name == name) return &column;
  }
  return nullptr;
}

// Nothing unless every file has it, and in some file it tells cells apart.
std::optional<Batches> batches_by(const std::string& name, const InputChoice& input) {
  Batches batches{.column = name, .is_safe = true};
  for (const InputChoice::Source& source : input.sources) {
    const FileFacts& file = *source.file;
    const ColumnFacts* column = find_column(file, name);
    if (column == nullptr || 2 * column->distinct > file.obs_rows_read) return std::nullopt;
    batches.count = std::max(batches.count, column->distinct);
    batches.has_missing |= column->has_missing;
    const bool saw_all = file.obs_rows_read == file.cells || column->categories == column->distinct;
    batches.is_safe = batches.is_safe && saw_all && !column->has_missing &&
                      column->smallest_group >= kFewestCellsInBatch &&
                      column->distinct <= kMostBatches;
  }
  return batches.count > 1 ? std::optional(batches) : std::nullopt;
}

}  // namespace

Batches choose_batches(const std::vector<FileFacts>& files, const InputChoice& input,
                       const Thresholds& thresholds, const std::string& file_column) {
  const bool saw_every_file =
      std::ranges::all_of(files, [](const FileFacts& file) { return file.is_sampled; });
  for (const std::string_view likely : kBatchNames) {
    // Each file numbers its own.
    if (likely == "replicate" && files.size() > 1) continue;
    for (const ColumnFacts& column : input.sources[0].file->obs) {
      std::string name = lower_case(column.name);
      std::erase_if(name,
                    [](char letter) { return letter == '_' || letter == '.' || letter == ' '; });
      std::optional<Batches> batches =
          name == likely ? batches_by(column.name, input) : std::nullopt;
      if (!batches) continue;
      batches->is_safe = batches->is_safe && saw_every_file;
      return *batches;
    }
  }
  if (files.size() == 1) return {};
  const bool all_are_large = std::ranges::all_of(files, [](const FileFacts& file) {
    return file.cells == 0 || file.cells >= kFewestCellsInBatch;
  });
  return {
      .column = file_column,
      .count = std::ssize(files),
      .is_safe = all_are_large && thresholds.files_are_large && std::ssize(files) <= kMostBatches};
}

std::string free_shard_key(const InputChoice& input) {
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(input.sources, [&](const auto& source) {
      return find_column(*source.file, name) != nullptr;
    });
  };
  std::string name = "sample";
  for (int number = 1; is_taken(name); ++number) {
    name = number == 1 ? "file" : "file_" + std::to_string(number);
  }
  return name;
}

}  // namespace scpipe::init
