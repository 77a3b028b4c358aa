#include "pipeline/input/record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <sstream>

#include "core/element.hpp"
#include "core/json.hpp"
#include "pipeline/config/paths.hpp"
#include "pipeline/config/yaml.hpp"

namespace scpipe {
namespace {

std::optional<double> number_at(const Mapping& mapping, std::string_view key) {
  const std::vector<double> numbers = numbers_at(mapping, {key});
  return numbers.size() == 1 ? std::optional(numbers[0]) : std::nullopt;
}

MatrixRecord read_matrices(const Mapping& stored) {
  MatrixRecord matrices{.analysed = Transforms::named(texts_at(stored, {"transforms"})),
                        .is_subset = number_at(stored, "is_subset") > 0};
  for (int kind = 0; kind <= static_cast<int>(ValueKind::mixed); ++kind) {
    if (text_at(stored, {"x_holds"}) != name_of(static_cast<ValueKind>(kind))) continue;
    matrices.x_kind = static_cast<ValueKind>(kind);
    matrices.knows_x = true;
  }
  if (const auto base = number_at(stored, "log_base"); base > 1)
    matrices.log_of_base = std::log(*base);
  if (const auto genes = number_at(stored, "n_genes"); genes >= 0 && genes < INT32_MAX)
    matrices.genes = static_cast<int64_t>(*genes);
  if (const auto flag = number_at(stored, "raw_is_subset")) matrices.raw_is_subset = *flag > 0;
  return matrices;
}

// Version 0.1.0 noted less, but its config tells the rest.
void complete_from_config(const Mapping& stored, Record& record) {
  const std::string config = text_at(stored, {"config"});
  record.run = fingerprint_of(config);
  if (record.inputs.size() > 1 && output_path_in(config).find(kShardMark) != std::string::npos) {
    record.inputs.clear();  // it listed every file's
  }
  std::vector<std::string> stages;
  std::istringstream words(config);
  for (std::string word, last; words >> word; last = word) {
    if (last == "-") stages.push_back(word.substr(0, word.find(':')));
  }
  std::erase_if(stages, [](const std::string& word) {
    return word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_1") != word.npos;
  });
  record.history = json_text(
      {{"methods",
        Json::array({fmt::format("An earlier run had the stages {}.", fmt::join(stages, ", "))})}});
  MatrixRecord& matrices = record.matrices;
  matrices.analysed = Transforms::named(stages);
  // Its "counts" stood for whatever it was given.
  const std::string state = text_at(stored, {"x_state"});
  matrices.knows_x = state == "scaled" || (state == "transformed" && !matrices.analysed.empty());
  matrices.x_kind =
      matrices.analysed.has(Transform::log1p) ? ValueKind::logged : ValueKind::normalised;
  if (state == "scaled") matrices.x_kind = ValueKind::scaled;
  if (matrices.is_subset && config.find("keep_raw: true") == config.npos)
    matrices.raw_is_subset = true;
}

}  // namespace

std::string fingerprint_of(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

std::string output_path_in(const std::string& config) {
  try {
    Mistakes ignored;
    const ConfigNode root = parse_yaml(config, "config", ignored);
    const ConfigNode* output = root.find("output");
    const ConfigNode* path = output == nullptr ? nullptr : output->find("path");
    return path == nullptr ? "" : path->text;
  } catch (const UserError&) {
    return {};
  }
}

Element optional_element(Shard& shard, const std::string& key) {
  const std::string top = key.substr(0, key.find('/', key.find('/') + 1));
  if (!contains(shard.other_keys(), top)) return {};
  try {
    return shard.other_element(key);
  } catch (const UnsupportedElement&) {
    return {};
  }
}

std::string fingerprint_of_pca(const Element* uns_pca) {
  const auto* entries = uns_pca == nullptr ? nullptr : uns_pca->get<Mapping>();
  const std::vector<double> variances =
      entries == nullptr ? std::vector<double>() : numbers_at(*entries, {"variance"});
  return variances.empty() ? "" : fingerprint_of(fmt::format("{:.5g}", fmt::join(variances, " ")));
}

Record Record::of(Shard& shard) {
  const Element pca = optional_element(shard, "uns/pca");
  Record record{.pca = fingerprint_of_pca(&pca)};
  const Element element = optional_element(shard, std::string("uns/") + kRecordKey);
  const auto* stored = element.get<Mapping>();
  if (stored == nullptr) return record;
  record.exists = true;
  record.run = text_at(*stored, {"run"});
  record.history = text_at(*stored, {"history"});
  record.inputs = texts_at(*stored, {"inputs"});
  for (const std::string& line : texts_at(*stored, {"origins"})) {
    std::istringstream words(line);
    std::copy(std::istream_iterator<std::string>(words), {}, std::back_inserter(record.origins));
  }
  record.matrices = read_matrices(*stored);
  if (record.run.empty()) complete_from_config(*stored, record);
  // After another tool's PCA, the record no longer describes the file.
  const auto* results = find_as<Table>(*stored, {"results"});
  if (results != nullptr && (record.pca.empty() || record.pca == text_at(*stored, {"pca"}))) {
    record.results = results_in(*results);
  }
  return record;
}

void Record::write(Mapping& to) const {
  constexpr std::array kStates{"counts", "transformed", "transformed",
                               "scaled", "centred",     "transformed"};
  to.set("run", Element::text(run))
      .set("x_state", Element::text(kStates.at(static_cast<size_t>(matrices.x_kind))))
      .set("x_holds", Element::text(name_of(matrices.x_kind)))
      .set("is_subset", Element::scalar(matrices.is_subset))
      .set("n_genes", Element::scalar(matrices.genes));
  if (!matrices.analysed.empty()) to.set("transforms", Element::texts(matrices.analysed.names()));
  if (matrices.log_of_base != 0)
    to.set("log_base", Element::scalar(std::exp(matrices.log_of_base)));
  if (matrices.raw_is_subset) to.set("raw_is_subset", Element::scalar(*matrices.raw_is_subset));
  if (!results.empty()) to.set("results", {as_table(results)});
  to.set("history", Element::text(history));
  if (!pca.empty()) to.set("pca", Element::text(pca));
}

}  // namespace scpipe
