#include "pipeline/report/attention.hpp"

#include <filesystem>
#include <numeric>

#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/report/lookup.hpp"

namespace scpipe::report {
namespace {

constexpr int64_t kLeastCells = 10;
constexpr size_t kMostNamed = 8;

int64_t percent_of(int64_t part, int64_t whole) {
  return 100 * part / std::max<int64_t>(whole, 1);
}

}  // namespace

std::vector<std::string> attend_to_samples(const Labels& samples) {
  std::vector<std::string> lost;
  for (int64_t sample = 0; sample < samples.named; ++sample) {
    const int64_t before = samples.cells_before[sample], left = samples.cells[sample];
    if (2 * left >= before) continue;
    lost.push_back(fmt::format("{} ({} of {} are left)", samples.names[sample], with_commas(left),
                               with_commas(before)));
  }
  if (lost.empty()) return {};
  return {fmt::format("{} lost most of {} cells: {}. Quality shows which threshold took them.",
                      plural(std::ssize(lost), "sample"), lost.size() == 1 ? "its" : "their",
                      some_of(lost, kMostNamed))};
}

std::vector<std::string> attend_to_clusters(const CellGroups& clusters, const CellGroups* samples,
                                            const Analysis& analysis) {
  constexpr int64_t kNearlyAll = 90, kLargeSample = 70;
  const Labels& labels = clusters.labels;
  const size_t width = (samples == nullptr ? 0 : samples->labels.names.size()) + 1;
  const Column* doublets = numeric_column(analysis.obs, "predicted_doublet");
  // For each cluster its cells in each sample, and last its doublets.
  std::vector<int64_t> counts(labels.names.size() * width);
  const Mask& kept = *analysis.view.cells();
  for (size_t cell = 0; cell < kept.size(); ++cell) {
    if (kept[cell] == 0) continue;
    int64_t* row = &counts[clusters.of_cell[cell] * width];
    if (samples != nullptr) ++row[samples->of_cell[cell]];
    if (doublets != nullptr && number_in(*doublets, cell) > 0) ++row[width - 1];
  }
  analysis.ranks.all_reduce(counts, Communicator::Reduction::sum);

  const int64_t all = std::accumulate(labels.cells.begin(), labels.cells.end(), int64_t{0});
  std::vector<std::string> of_one, of_doublets, lines;
  for (int64_t cluster = 0; cluster < labels.named; ++cluster) {
    const int64_t size = labels.cells[cluster];
    const auto row = std::span(counts).subspan(cluster * width, width);
    if (size < kLeastCells) continue;
    if (2 * row.back() > size)
      of_doublets.push_back(
          fmt::format("{} ({}%)", labels.names[cluster], percent_of(row.back(), size)));
    for (int64_t sample = 0; samples != nullptr && sample < samples->labels.named; ++sample) {
      if (percent_of(row[sample], size) < kNearlyAll ||
          percent_of(samples->labels.cells[sample], all) > kLargeSample)
        continue;
      of_one.push_back(fmt::format("{} ({}% {})", labels.names[cluster],
                                   percent_of(row[sample], size), samples->labels.names[sample]));
    }
  }
  const auto tell = [&](const std::vector<std::string>& which, const char* what,
                        const char* advice) {
    if (which.empty()) return;
    lines.push_back(fmt::format("{} of {} {} {}: {}. {}", plural(std::ssize(which), "cluster"),
                                labels.column, which.size() == 1 ? "is" : "are", what,
                                some_of(which, kMostNamed), advice));
  };
  tell(of_one, "nearly all from one sample",
       analysis.fits.corrections.empty()
           ? "That may be biology, or a batch effect, which harmony corrects."
           : "That may be biology, or a batch effect that harmony has left.");
  tell(of_doublets, "mostly doublets",
       "filter_cells with where: [\"predicted_doublet == false\"] drops those.");
  return lines;
}

std::vector<std::string> attend_to_mappings(const Mapping& uns, int64_t cells) {
  constexpr double kUsualShare = 0.1;
  std::vector<std::string> lines;
  for (const auto& [key, entry] : uns.entries) {
    const std::vector<double> unknown = numbers_at(uns, {key, "n_unknown"});
    const std::vector<std::string> markers = texts_at(uns, {key, "foreign_markers"});
    if (unknown.size() != 1 || !(unknown[0] > 0 && unknown[0] < 1e15)) continue;
    if (markers.empty() && unknown[0] <= kUsualShare * static_cast<double>(cells)) continue;
    const std::filesystem::path reference = text_at(uns, {key, "params", "reference"});
    lines.push_back(fmt::format(
        "{} has nothing like {} of the input. {}", reference.filename().string(),
        plural(static_cast<int64_t>(unknown[0]), "cell"),
        markers.empty() ? "They may be of a type or a state that it lacks, or of poor quality."
                        : "Among their markers are " + some_of(markers, kMostNamed) + "."));
  }
  return lines;
}

}  // namespace scpipe::report
