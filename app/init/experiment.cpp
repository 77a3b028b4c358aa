#include "app/init/experiment.hpp"

#include <cmath>

#include "core/text.hpp"
#include "pipeline/methods/depths.hpp"
#include "pipeline/methods/features.hpp"

namespace scpipe::init {
namespace {

Depths sampled_depths(const MatrixSample& sample) {
  DepthCounts counts;
  for (const MatrixSample::Cell& cell : sample.cells) ++counts[std::llround(cell.total)];
  return Depths::of(counts);
}

bool is_raw_matrix(const InputChoice::Source& source) {
  constexpr double kGenesOfACell = 500;
  const MatrixSample& sample = source.matrix->sample;
  if (source.matrix->kind() > inspect::Look::fractions) return false;
  const Depths depths = sampled_depths(sample);
  if (depths.is_plainly_raw || sample.is_whole || !sample.stored_values)
    return depths.is_plainly_raw;
  // The sample may have missed the cells, or the empty droplets.
  const auto barcodes = static_cast<double>(source.file->cells.value_or(1));
  const double usual = static_cast<double>(*sample.stored_values) / barcodes;
  double sampled = 0;
  for (const MatrixSample::Cell& cell : sample.cells)
    sampled += static_cast<double>(cell.genes) / static_cast<double>(sample.cells.size());
  const bool is_10x =
      source.file->format.starts_with("10x") || source.file->format.starts_with("mtx");
  return (sampled > kGenesOfACell && sampled > 3 * usual) ||
         (is_10x && source.file->path.filename().native().find("raw_") != std::string::npos &&
          usual < kGenesOfACell);
}

}  // namespace

double least_total_of_a_cell(const InputChoice::Source& source) {
  const Depths depths = sampled_depths(source.matrix->sample);
  return depths.is_plainly_raw ? static_cast<double>(depths.cutoff) : 0;
}

Experiment Experiment::of(const InputChoice& input) {
  Experiment found;
  for (const InputChoice::Source& source : input.sources) {
    found.is_raw = found.is_raw || is_raw_matrix(source);
    const auto has_column = [&](const char* name) {
      return std::ranges::count(source.file->obs, name, &inspect::ColumnFacts::name) > 0;
    };
    for (const auto& [key, names] : source.file->features) {
      const std::string kind = lower_case(key);
      const bool are_antibodies = contains(kAntibodyKinds, kind);
      const auto tags =
          are_antibodies ? std::ranges::count_if(names, looks_like_a_hashtag) : std::ssize(names);
      const bool are_tags =
          contains(kHashtagKinds, kind) || (are_antibodies && found.hashtags.empty());
      // Cell Ranger multi has parted its samples already.
      const bool is_parted =
          std::filesystem::absolute(source.file->path).native().find("per_sample_outs") !=
          std::string::npos;
      if (are_tags && tags >= 2 && !is_parted && !has_column("hashtag")) found.hashtags = key;
      if (are_antibodies && tags < std::ssize(names)) found.antibodies = key;
      if (contains(kGuideKinds, kind) && !has_column("n_guides")) found.guides = key;
    }
  }
  return found;
}

}  // namespace scpipe::init
