#include <fmt/ranges.h>

#include <numeric>

#include "pipeline/report/summary_json.hpp"

// What ingest, train_classifier and the tests between conditions left in uns. An earlier run's may
// have been edited.
namespace scpipe::report {
namespace {

constexpr size_t kMostEntries = 6, kMostRows = 2000;

// A table's rows by the columns' names, with null for what it lacks.
class TableRows {
 public:
  explicit TableRows(const Table* table) : table_(table) {}

  size_t size() const {
    return table_ == nullptr || table_->columns.empty() ? 0 : table_->columns[0].column->size();
  }
  std::string name(size_t row) const {
    return row < table_->index.size() ? std::string(table_->index[row]) : "";
  }
  std::string text(const std::string& name, size_t row) const {
    const auto column = table_->find(name);
    return column && row < column->size() ? column->to_text(row) : "";
  }
  double value(const std::string& name, size_t row) const {
    const auto column = table_->find(name);
    return column && column->kind == Column::Kind::numeric ? column->values.number(row) : NAN;
  }
  Json number(const std::string& name, size_t row) const { return brief_number(value(name, row)); }

  Json object(size_t row, std::initializer_list<const char*> texts,
              std::initializer_list<const char*> numbers) const {
    Json json = Json::object();
    for (const char* name : texts) json[name] = text(name, row);
    for (const char* name : numbers) json[name] = number(name, row);
    return json;
  }
  Json objects(std::initializer_list<const char*> texts,
               std::initializer_list<const char*> numbers) const {
    Json all = Json::array();
    for (size_t row = 0; row < std::min(size(), kMostRows); ++row)
      all.push_back(object(row, texts, numbers));
    return all;
  }

 private:
  const Table* table_;
};

Json scalar_at(const Mapping& entry, ElementPath path) {
  const std::vector<double> numbers = numbers_at(entry, path);
  return numbers.size() == 1 ? brief_number(numbers[0]) : Json();
}

// `describe` gives null for an entry that isn't its kind.
template <typename Describe>
Json entries_json(const Mapping& uns, const Describe& describe) {
  Json all = Json::array();
  for (const auto& [key, element] : uns.entries) {
    const auto* entry = element.template get<Mapping>();
    Json json = entry == nullptr || all.size() == kMostEntries ? Json() : describe(*entry);
    if (json.is_null()) continue;
    json["key"] = key;
    all.push_back(std::move(json));
  }
  return all;
}

Json comparison_json(const Mapping& entry) {
  const TableRows tests(find_as<Table>(entry, {"tests"})),
      points(find_as<Table>(entry, {"volcano"}));
  if (tests.size() == 0) return {};
  const std::vector<std::string> columns = texts_at(entry, {"params", "within"});
  const bool has_replicates = points.size() > 0;
  // Of very many, those with most changes.
  std::vector<size_t> rows(tests.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto changed = [&](size_t row) {
    return std::fmax(tests.value("n_up", row) + tests.value("n_down", row), 0);
  };
  std::ranges::stable_sort(rows, std::greater(), changed);
  rows.resize(std::min(rows.size(), kMostRows));
  std::ranges::sort(rows);

  std::map<double, Json> volcanoes;
  for (size_t point = 0; point < points.size(); ++point) {
    if (std::isnan(points.value("test", point))) continue;
    Json& volcano = volcanoes[points.value("test", point)];
    volcano["genes"].push_back(points.text("gene", point));
    for (const char* name : {"log2FoldChange", "pvalue", "padj"})
      volcano[name].push_back(brief_number(points.value(name, point), 3));
  }
  Json listed = Json::array();
  for (const size_t row : rows) {
    Json test = tests.object(row, {"skipped"}, {"n_up", "n_down"});
    const std::string stratum = fmt::format(
        "{}", fmt::join(mapped(columns, [&](auto& name) { return tests.text(name, row); }), ", "));
    test["stratum"] = stratum;
    test["contrast"] = tests.text(has_replicates ? "contrast" : "group", row);
    test["size"] = tests.number(has_replicates ? "n_samples" : "n_cells", row);
    test["reference_size"] = tests.number("n_reference", row);
    test["volcano"] = volcanoes[static_cast<double>(row)];
    listed.push_back(std::move(test));
  }
  return {{"method", has_replicates ? "deseq2" : text_at(entry, {"params", "method"})},
          {"design", text_at(entry, {"params", has_replicates ? "design" : "reference"})},
          {"within", columns},
          {"alpha", has_replicates ? scalar_at(entry, {"params", "alpha"}) : Json(0.05)},
          {"path", text_at(entry, {"params", "path"})},
          {"count", tests.size()},
          {"tests", listed}};
}

Json shares_json(const Mapping& entry) {
  constexpr size_t kMostShares = 40'000;
  const auto* by_group = find_as<Table>(entry, {"shares"});
  const TableRows results(find_as<Table>(entry, {"results"})),
      samples(find_as<Table>(entry, {"samples"}));
  const TableRows shares(by_group);
  if (results.size() == 0 || samples.size() == 0 || shares.size() != samples.size()) return {};
  const std::string condition = text_at(entry, {"params", "condition"});
  Json json{{"groupby", text_at(entry, {"params", "groupby"})},
            {"condition", condition},
            {"results", results.objects({"contrast", "group"},
                                        {"share", "share_reference", "ratio", "pvalue", "padj"})},
            {"groups", Json::array()}};
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    json["samples"].push_back(samples.name(sample));
    json["conditions"].push_back(samples.text(condition, sample));
  }
  for (const std::string& name : by_group->names()) {
    if (json["groups"].size() * samples.size() > kMostShares) break;
    Json values = Json::array();
    for (size_t sample = 0; sample < samples.size(); ++sample)
      values.push_back(shares.number(name, sample));
    json["groups"].push_back({{"name", name}, {"shares", values}});
  }
  return json;
}

Json mapping_json(const Mapping& entry) {
  if (element_at(entry, {"gene_share"}) == nullptr) return {};
  const std::vector<double> outline = numbers_at(entry, {"reference_map"});
  Json json{{"reference", text_at(entry, {"params", "reference"})},
            {"map", text_at(entry, {"map"})},
            {"foreign_markers", texts_at(entry, {"foreign_markers"})},
            {"x", Json::array()},
            {"y", Json::array()},
            {"confidence", TableRows(find_as<Table>(entry, {"confidence"}))
                               .objects({"column", "label", "sample"}, {"cells", "confidence"})}};
  for (const char* name : {"gene_share", "max_distance", "n_unknown"})
    json[name] = scalar_at(entry, {name});
  for (size_t i = 0; i < outline.size() / 2 * 2; ++i)
    json[i % 2 == 0 ? "x" : "y"].push_back(brief_number(outline[i]));
  return json;
}

Json classifier_json(const Mapping& entry) {
  constexpr size_t kMostClasses = 200;
  const TableRows classes(find_as<Table>(entry, {"classes"}));
  const std::vector<double> cells = numbers_at(entry, {"confusion"});
  if (classes.size() == 0 || cells.size() != classes.size() * classes.size()) return {};
  Json json{{"labels", text_at(entry, {"params", "labels"})},
            {"C", scalar_at(entry, {"C"})},
            {"scores", TableRows(find_as<Table>(entry, {"scores"}))
                           .objects({}, {"C", "accuracy", "balanced_accuracy"})}};
  const size_t shown = std::min(classes.size(), kMostClasses);
  for (size_t row = 0; row < shown; ++row) {
    Json own = classes.object(row, {}, {"cells", "precision", "recall"});
    own["name"] = classes.name(row);
    own["taken_for"] = mapped(std::span(cells).subspan(row * classes.size(), shown), json_number);
    json["classes"].push_back(std::move(own));
  }
  return json;
}

}  // namespace

void add_studies(const Mapping& uns, Json& json) {
  json["comparisons"] = entries_json(uns, comparison_json);
  json["proportions"] = entries_json(uns, shares_json);
  json["mappings"] = entries_json(uns, mapping_json);
  json["classifiers"] = entries_json(uns, classifier_json);
}

bool is_of_a_study(const Element& element) {
  const auto* entry = element.get<Mapping>();
  return entry != nullptr && entry->find("params") != nullptr &&
         std::ranges::any_of(std::array{"tests", "shares", "gene_share", "confusion"},
                             [&](const char* name) { return entry->find(name) != nullptr; });
}

}  // namespace scpipe::report
