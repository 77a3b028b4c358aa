#include "pipeline/input/gene_join.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/input/unique_names.hpp"
#include "pipeline/input/var_merge.hpp"

namespace scpipe {
namespace {

// The genes of all the shards that name them alike.
struct PlacedList : GeneList {
  const ShardGenes* first_shard = nullptr;
  GeneMap places;
};

bool has_naming(const ShardGenes& shard, const std::string& name) {
  return name == shard.var.index_name || name == "_index" || shard.var.find(name);
}

void check_naming(const std::vector<ShardGenes>& shards, const InputConfig& config,
                  const std::string& key, const std::string& name, const std::string& label) {
  if (name.empty()) return;
  const auto lacks = [&](const ShardGenes& shard) { return !has_naming(shard, name); };
  const auto lacking = std::ranges::count_if(shards, lacks);
  if (lacking == 0) return;
  const ShardGenes& example = *std::ranges::find_if(shards, lacks);
  if (lacking == std::ssize(shards)) {
    throw UserError("{}: {} is '{}', but the {} of {} has no such column; {}",
                    config.node.place_of(key), key, name, label, example.file,
                    suggest(name, example.var.names()));
  }
  log::warn("{} of {} shards, such as {}, have no {} column '{}', so their index stands in as {}",
            lacking, shards.size(), example.file, label, name, key);
}

struct Placing {
  GeneMatching matching;
  std::vector<PlacedList> lists;
  std::vector<size_t> list_of_shard;
  size_t genes = 0, all_genes = 0, shared_genes = 0;  // joined, in any shard, and in every shard
  size_t fewest_genes = SIZE_MAX;                     // of a shard
};

void place_genes(Placing& placing, bool outer) {
  std::vector<PlacedList>& lists = placing.lists;
  if (lists.size() == 1) {
    placing.genes = placing.all_genes = placing.shared_genes = lists[0].keys.size();
    lists[0].places = composed({}, std::ssize(lists[0].keys), {});
    return;
  }
  std::unordered_map<std::string_view, int32_t> numbers;
  std::vector<std::string_view> labels;  // to sort by
  std::vector<size_t> holders;
  bool all_equal = true;
  for (PlacedList& list : lists) {
    all_equal = all_equal && list.keys == lists[0].keys;
    for (size_t gene = 0; gene < list.keys.size(); ++gene) {
      const auto [entry, is_new] = numbers.try_emplace(list.keys[gene], labels.size());
      if (is_new) labels.push_back(placing.matching.by_ids ? list.names[gene] : list.keys[gene]);
      if (is_new) holders.push_back(0);
      ++holders[entry->second];
      list.places.push_back(entry->second);
    }
  }

  std::vector<int32_t> order;
  for (size_t number = 0; number < labels.size(); ++number) {
    if (outer || holders[number] == lists.size()) order.push_back(static_cast<int32_t>(number));
  }
  if (outer && !all_equal)
    std::ranges::stable_sort(order, {}, [&](int32_t number) { return labels[number]; });
  std::vector<int32_t> place_of(labels.size(), -1);
  for (size_t place = 0; place < order.size(); ++place) {
    place_of[order[place]] = static_cast<int32_t>(place);
  }
  for (PlacedList& list : lists) {
    for (int32_t& place : list.places) place = place_of[place];
  }
  placing.genes = order.size();
  placing.all_genes = labels.size();
  placing.shared_genes = std::ranges::count(holders, lists.size());
}

Placing match_genes(const std::vector<ShardGenes>& shards, const GeneMatching& matching,
                    bool outer) {
  Placing placing{matching};
  std::map<std::array<const Column*, 3>, size_t> known;
  for (const ShardGenes& shard : shards) {
    const auto [entry, is_new] = known.try_emplace(
        {shard.names.get(), matching.naming_column(shard), matching.matching_column(shard)},
        placing.lists.size());
    if (is_new) placing.lists.push_back({matching.list(shard), &shard});
    placing.list_of_shard.push_back(entry->second);
    placing.fewest_genes = std::min(placing.fewest_genes, shard.names->size());
  }
  place_genes(placing, outer);
  return placing;
}

// Symbols repeat, and change between annotations. But ids of two species, or of two databases,
// match nothing where the names may.
Placing best_match(const std::vector<ShardGenes>& shards, const InputConfig& config,
                   const std::string& label) {
  Placing by_names = match_genes(shards, {config.var_names, config.join_on}, config.outer_join);
  if (!config.join_on.empty() || shards.size() == 1 || !std::ranges::all_of(shards, has_gene_ids))
    return by_names;
  Placing by_ids =
      match_genes(shards, {.var_names = config.var_names, .by_ids = true}, config.outer_join);
  constexpr double kLeastShare = 0.6;
  if (static_cast<double>(by_ids.shared_genes) <
      kLeastShare * static_cast<double>(by_names.shared_genes))
    return by_names;
  if (by_ids.lists.size() > 1)
    log::info("the shards' {} are matched by gene id; `join_on: _index` matches them by name",
              label == "var" ? "genes" : label);
  return by_ids;
}

// Zeros stand in for what a shard lacks, and would pass for a difference between the shards.
void mark_unmeasured(const Placing& placing, const std::vector<ShardGenes>& shards,
                     JoinedGenes& joined) {
  std::vector<size_t> holders(placing.genes);
  Mask unmeasured(placing.genes);
  for (const PlacedList& list : placing.lists) {
    for (const int32_t place : list.places) {
      if (place >= 0) ++holders[place];
    }
  }
  for (size_t gene = 0; gene < holders.size(); ++gene)
    unmeasured[gene] = holders[gene] < placing.lists.size() ? 1 : 0;
  bool was_marked = false;
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    const auto marks = shards[shard].var.find(kUnmeasuredColumn);
    if (!marks || !marks->is_boolean()) continue;
    was_marked = true;
    const GeneMap& places = placing.lists[placing.list_of_shard[shard]].places;
    for (size_t gene = 0; gene < places.size(); ++gene) {
      if (places[gene] >= 0) unmeasured[places[gene]] |= marks->values.as<uint8_t>()[gene];
    }
  }
  if (was_marked || count_kept(unmeasured) > 0)
    joined.var.set(kUnmeasuredColumn, Column::numeric(Array::of(unmeasured, DType::boolean)));
}

// With `var_names`, the names that the file had become a column.
Table var_with_old_index(const ShardGenes& shard, const InputConfig& config) {
  Table var = shard.var;
  if (const auto marks = var.find(kUnmeasuredColumn); marks && marks->is_boolean())
    var.erase(kUnmeasuredColumn);
  if (config.var_names.empty() || !var.find(config.var_names)) return var;
  const std::string name = var.index_name.empty() ? "gene_ids" : var.index_name;
  const auto taken = var.find(name);
  if (!taken) {
    var.columns.insert(var.columns.begin(), {name, shard.names});
  } else if (texts_of(taken.get(), shard.names->text) != shard.names->text &&
             !var.find("original_name")) {
    var.columns.insert(var.columns.begin(), {"original_name", shard.names});
  }
  var.index_name.clear();
  return var;
}

std::string first_keys(const PlacedList& list) {
  std::vector<std::string_view> keys;
  for (size_t gene = 0; gene < std::min<size_t>(3, list.keys.size()); ++gene) {
    keys.push_back(list.keys[gene]);
  }
  return fmt::format("{} has {} genes ({}, ...)", list.first_shard->file,
                     with_commas(std::ssize(list.keys)), fmt::join(keys, ", "));
}

// Why the genes that every shard has are no data set, or nothing.
std::string why_too_few(const Placing& placing) {
  const std::vector<PlacedList>& lists = placing.lists;
  const bool is_enough =
      placing.shared_genes > 0 && 10 * placing.shared_genes >= placing.fewest_genes;
  if (is_enough || placing.all_genes == 0) return {};
  const NameIndex first = NameIndex::of(lists[0].keys);
  const auto in_common = [&](const PlacedList& list) {
    size_t count = 0;
    for (size_t gene = 0; gene < list.keys.size(); ++gene)
      count += first.find(list.keys[gene]) >= 0 ? 1 : 0;
    return count;
  };
  const auto odd = std::ranges::min_element(lists.begin() + 1, lists.end(), {}, in_common);
  return fmt::format(
      "{} in every shard: {}, and {}; match them with input.join_on or input.var_names, or leave a "
      "file out",
      placing.shared_genes == 0
          ? "no gene is"
          : fmt::format("too few genes, {}, are",
                        with_commas(static_cast<int64_t>(placing.shared_genes))),
      first_keys(lists[0]), first_keys(*odd));
}

void report_join(const Placing& placing, const std::string& label) {
  const std::vector<PlacedList>& lists = placing.lists;
  const size_t genes = placing.genes;
  const size_t all_genes = placing.all_genes;
  if (genes < all_genes) {
    std::string_view example;
    for (const PlacedList& list : lists) {
      const auto dropped = std::find(list.places.begin(), list.places.end(), -1);
      if (example.empty() && dropped != list.places.end()) {
        example = list.names[dropped - list.places.begin()];
      }
    }
    log::warn(
        "the inner join of {} keeps {} genes and drops {} that some shards lack, such as {}; "
        "`join: outer` keeps them",
        label, with_commas(static_cast<int64_t>(genes)),
        with_commas(static_cast<int64_t>(all_genes - genes)), example);
  }
  if (placing.shared_genes < genes) {
    log::info(
        "the outer join of {} has {} genes. Some shards lack {}, which are zero there, are marked "
        "as '{}', and take no part in totals, variable genes, PCA, scores and tests",
        label, with_commas(static_cast<int64_t>(genes)),
        with_commas(static_cast<int64_t>(genes - placing.shared_genes)), kUnmeasuredColumn);
  }
  const size_t renamed = std::ranges::max_element(lists, {}, &GeneList::renamed)->renamed;
  if (renamed > 0) {
    log::info("{} gene names repeat in {}, and were made unique with -1, -2 and so on",
              with_commas(static_cast<int64_t>(renamed)), label);
  }
}

bool moves_nothing(const GeneMap& places, size_t genes) {
  for (size_t gene = 0; gene < places.size(); ++gene) {
    if (places[gene] != static_cast<int32_t>(gene)) return false;
  }
  return places.size() == genes;
}

}  // namespace

GeneMap composed(GeneMap first, int64_t stored_columns, const GeneMap& second) {
  if (first.empty()) {
    first.resize(stored_columns);
    std::iota(first.begin(), first.end(), 0);
  }
  for (int32_t& gene : first) gene = gene < 0 || second.empty() ? gene : second[gene];
  return first;
}

JoinedGenes join_genes(const std::vector<ShardGenes>& shards, const InputConfig& config,
                       const std::string& label) {
  check_naming(shards, config, "var_names", config.var_names, label);
  check_naming(shards, config, "join_on", config.join_on, label);
  Placing placing = best_match(shards, config, label);
  std::vector<PlacedList>& lists = placing.lists;
  const std::vector<size_t>& list_of_shard = placing.list_of_shard;
  const size_t genes = placing.genes;
  JoinedGenes joined{.matching = placing.matching, .too_few = why_too_few(placing)};
  if (!joined.too_few.empty() && !config.outer_join)
    throw UserError("{}: {}", config.node.place, joined.too_few);
  report_join(placing, label);

  std::vector<std::pair<std::string_view, std::string_view>> names_and_keys(genes);
  // Backwards, so that the first list with a gene names it.
  std::for_each(lists.rbegin(), lists.rend(), [&](const PlacedList& list) {
    for (size_t gene = 0; gene < list.places.size(); ++gene) {
      if (list.places[gene] >= 0)
        names_and_keys[list.places[gene]] = {list.names[gene], list.keys[gene]};
    }
  });
  for (const auto& [name, key] : names_and_keys) {
    joined.var.index.push_back(name);
    joined.keys.push_back(key);
  }
  if (lists.size() > 1) make_names_unique(joined.var.index);

  std::vector<Table> tables;
  std::vector<const GeneMap*> places;
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    tables.push_back(var_with_old_index(shards[shard], config));
    places.push_back(&lists[list_of_shard[shard]].places);
  }
  merge_columns(tables, places, label, joined);
  mark_unmeasured(placing, shards, joined);
  // anndata refuses an index that has a column's name but not its values.
  if (const auto namesake = joined.var.find(joined.var.index_name)) {
    if (texts_of(namesake.get(), joined.var.index) != joined.var.index)
      joined.var.index_name.clear();
  }

  std::vector<std::shared_ptr<const GeneMap>> maps;
  maps.reserve(lists.size());
  for (PlacedList& list : lists) {
    maps.push_back(std::make_shared<const GeneMap>(
        moves_nothing(list.places, genes) ? GeneMap{} : std::move(list.places)));
  }
  for (const size_t list : list_of_shard) joined.maps.push_back(maps[list]);
  return joined;
}

}  // namespace scpipe
