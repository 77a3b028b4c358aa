#include "pipeline/input/results.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace scpipe {
namespace {

constexpr std::array<std::pair<const char*, std::string Result::*>, 6> kTextColumns{
    {{"stage", &Result::stage},
     {"fingerprint", &Result::fingerprint},
     {"run", &Result::run},
     {"corrects", &Result::corrects},
     {"outdated", &Result::outdated},
     {"fault", &Result::fault}}};

}  // namespace

const Result* Results::find(const std::string& key) const {
  const auto found = results_.find(key);
  return found == results_.end() ? nullptr : &found->second;
}

Result* Results::find(const std::string& key) {
  const auto found = results_.find(key);
  return found == results_.end() ? nullptr : &found->second;
}

std::vector<Result> Results::all() const {
  return mapped(results_, [&](const auto& entry) { return entry.second; });
}

void Results::adopt(Result result) {
  Result& place = results_[result.key];
  place = std::move(result);
}

void Results::add(Result result) {
  for (Result* derived : derived_from(result.corrects, false)) {
    if (derived->outdated.empty())
      derived->outdated = fmt::format("{} has corrected {}", result.stage, result.corrects);
  }
  for (Result* derived : derived_from(result.key)) {
    derived->outdated = fmt::format("{} has replaced {}", result.stage, result.key);
  }
  // One that takes its source's place has that one's sources.
  if (std::erase(result.sources, result.key) > 0 && find(result.key) != nullptr) {
    std::ranges::copy(find(result.key)->sources, std::back_inserter(result.sources));
  }
  if (result.corrects == result.key) result.corrects.clear();
  adopt(std::move(result));
}

void Results::outdate_embeddings(const std::string& reason) {
  for (auto& [key, result] : results_) {
    const auto is_of_cells = [](const std::string& source) { return source.starts_with("obs"); };
    if (!key.starts_with("obsm/") || std::ranges::any_of(result.sources, is_of_cells)) continue;
    result.outdated = reason;
    for (Result* derived : derived_from(key)) derived->outdated = reason;
  }
}

std::vector<Result*> Results::derived_from(const std::string& key, bool through_corrections) {
  std::vector<Result*> derived;
  for (size_t next = 0; next <= derived.size(); ++next) {
    const std::string source = next == 0 ? key : derived[next - 1]->key;
    for (auto& [name, result] : results_) {
      const bool is_new = name != key && !contains(derived, &result);
      if (is_new && (through_corrections || result.corrects.empty()) &&
          contains(result.sources, source)) {
        derived.push_back(&result);
      }
    }
  }
  return derived;
}

const Result* Results::corrected() const {
  for (const auto& [key, result] : results_) {
    if (!result.corrects.empty() && result.outdated.empty() && result.fault.empty()) return &result;
  }
  return nullptr;
}

Table as_table(const std::vector<Result>& results) {
  Table table;
  Strings sources;
  std::vector<int64_t> clusters;
  for (const Result& result : results) {
    table.index.push_back(result.key);
    sources.push_back(fmt::format("{}", fmt::join(result.sources, "\n")));
    clusters.push_back(result.clusters);
  }
  for (const auto& [name, field] : kTextColumns) {
    Strings texts;
    for (const Result& result : results) texts.push_back(result.*field);
    table.set(name, Column::of_text(std::move(texts)));
  }
  table.set("sources", Column::of_text(std::move(sources)));
  table.set("clusters", Column::numeric(Array::of(clusters)));
  return table;
}

std::vector<Result> results_in(const Table& table) {
  std::vector<Result> results(table.index.size());
  for (size_t row = 0; row < results.size(); ++row) {
    const auto text = [&](const char* name) {
      const auto column = table.find(name);
      return column ? column->to_text(row) : "";
    };
    Result& result = results[row];
    result.key = table.index[row];
    for (const auto& [name, field] : kTextColumns) result.*field = text(name);
    std::istringstream sources(text("sources"));
    for (std::string source; std::getline(sources, source);) result.sources.push_back(source);
    std::istringstream(text("clusters")) >> result.clusters;
  }
  return results;
}

}  // namespace scpipe
