#include "io/tenx/features.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "io/feature_kinds.hpp"

namespace scpipe::tenx {
namespace {

using Tally = std::map<std::string, int64_t, std::less<>>;

Tally tally(const Strings& labels, const Mask& among) {
  Tally counts;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (among[i] == 0) continue;
    auto count = counts.find(labels[i]);
    if (count == counts.end()) count = counts.emplace(labels[i], 0).first;
    ++count->second;
  }
  return counts;
}

std::string listed(const Tally& counts) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> items;
  for (const auto& count : counts) {
    if (items.size() == kMostListed) return fmt::format("{} and more", fmt::join(items, ", "));
    items.push_back(fmt::format("{} '{}'", count.second, count.first));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace

void FeatureChoice::cut(Table& features) const {
  if (!numbers) return;
  Mask keep;
  for (const int32_t number : *numbers) keep.push_back(number >= 0 ? 1 : 0);
  features.keep_rows(keep);
}

ColumnNumbers FeatureChoice::then(const ColumnNumbers& of_chosen) const {
  if (!numbers) return of_chosen;
  auto both = std::make_shared<std::vector<int32_t>>(*numbers);
  for (int32_t& number : *both) number = number < 0 ? number : (*of_chosen)[number];
  return both;
}

FeatureChoice choose_features(const Table& features, int64_t count, const std::string& genome,
                              const std::filesystem::path& path) {
  FeatureChoice choice;
  Mask is_gene(count, 1);
  if (const auto types = features.find("feature_types")) {
    const Tally all = tally(types->text, is_gene);
    if (std::ranges::any_of(all, [](const auto& entry) { return is_gene_type(entry.first); })) {
      for (int64_t i = 0; i < count; ++i) {
        const bool repeats = i > 0 && types->text[i] == types->text[i - 1];
        is_gene[i] = repeats ? is_gene[i - 1] : static_cast<uint8_t>(is_gene_type(types->text[i]));
      }
    } else if (count > 0) {
      choice.warnings.push_back("no feature has the type 'Gene Expression', so all are read: " +
                                listed(all));
    }
  }
  const auto genomes = features.find("genome");
  Tally present = genomes ? tally(genomes->text, is_gene) : Tally();
  present.erase("");
  if (genome.empty() || present.empty()) {
    if (present.size() > 1) {
      choice.warnings.push_back(
          fmt::format("the genes of several genomes are read ({}); set input.genome to keep one",
                      listed(present)));
    }
    return choice;
  }
  std::vector<std::string> names;
  for (const auto& entry : present) names.push_back(entry.first);
  if (!present.contains(genome)) refuse_genome(path, genome, names);
  std::vector<int32_t> numbers(count);
  int32_t next = 0;
  for (int64_t i = 0; i < count; ++i)
    numbers[i] = is_gene[i] == 0 || genomes->text[i] == genome ? next++ : -1;
  choice.numbers = std::make_shared<const std::vector<int32_t>>(std::move(numbers));
  return choice;
}

void refuse_genome(const std::filesystem::path& path, const std::string& genome,
                   const std::vector<std::string>& present) {
  throw UserError("{} has {}; set input.genome to one of: {}", path.string(),
                  genome.empty() ? "several genomes" : fmt::format("no genome '{}'", genome),
                  fmt::join(present, ", "));
}

}  // namespace scpipe::tenx
