#include "pipeline/output/passthrough/keys.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/wire.hpp"

namespace scpipe::passthrough {
namespace {

bool is_on_main_genes(const std::string& key) {
  return key == "X" || key.starts_with("layers/") || key.starts_with("varm/") ||
         key.starts_with("varp/");
}

// Collective. For each shard, whether X and its layers have the genes of the matrix that is read.
// Where raw is read, they may not. The columns that only their var has go to `left_out`.
std::vector<int64_t> share_the_genes(CopyContext& context) {
  const std::vector<ShardInfo>& shards = context.input.shards();
  const std::vector<ShardPiece>& pieces = context.input.my_pieces();
  std::vector<int64_t> shared(shards.size(), 1);
  std::vector<std::vector<std::string>> columns(pieces.size());
  context.attempt("var", CopyContext::Pieces::first_of_shard, [&](size_t i) {
    if (shards[pieces[i].shard].matrix_key != "raw") return;
    shared[pieces[i].shard] = 0;
    const Table raw = (*pieces[i].file)->var();
    const Element element = (*pieces[i].file)->other_element("var");
    const Table& main = *element.get<Table>();
    shared[pieces[i].shard] = main.index == raw.index ? 1 : 0;
    columns[i] = main.names();
    std::erase_if(columns[i], [&](const std::string& name) { return raw.find(name) != nullptr; });
  });
  context.ranks.all_reduce(shared, Communicator::Reduction::min);
  std::set<std::string> unused;
  for (const auto& names : all_gather_values(context.ranks, columns))
    unused.insert(names.begin(), names.end());
  for (const std::string& name : unused)
    context.left_out.add("var/" + name, "raw is read with its own var");
  return shared;
}

// From each key of the output to the shard's own.
std::map<std::string, std::string> place_keys(const ShardInfo& shard, bool shares_genes,
                                              std::map<std::string, std::string>& obstacles) {
  std::map<std::string, std::string> stored;
  if (shard.matrix_key.starts_with("layers/")) stored[shard.matrix_key] = shard.matrix_key;
  const auto has = [&](const std::string& key) { return contains(shard.other_keys, key); };
  const bool reads_raw = shard.matrix_key == "raw";
  for (const std::string& key : shard.other_keys) {
    if (key == "uns/scpipe") continue;  // each run writes its own
    if (is_on_main_genes(key) && !shares_genes) {
      obstacles.emplace(key, "raw is read, and has other genes");
    } else if ((key == "X" && has("layers/input_X")) || (reads_raw && has("raw/" + key))) {
      obstacles.emplace(key, "another element takes the place");
    } else if (key == "X") {
      stored["layers/input_X"] = key;
    } else {
      stored[reads_raw && key.starts_with("raw/") ? key.substr(4) : key] = key;
    }
  }
  return stored;
}

}  // namespace

void LeftOut::warn() {
  for (const auto& [reason, keys] : keys_) {
    log::warn("left out of the output, since {}: {}", reason, fmt::join(keys, ", "));
  }
  keys_.clear();
}

bool CopyContext::attempt(const std::string& key, Pieces which,
                          const std::function<void(size_t)>& task) {
  const std::vector<ShardPiece>& pieces = input.my_pieces();
  std::vector<std::string> faults;
  try {
    parallel_for(pieces.size(), config.read.threads, [&](size_t i, int) {
      if (which == Pieces::first_of_shard && pieces[i].rows.begin > 0) return;
      pieces[i].file->guarded([&] {
        task(i);
        return true;
      });
    });
  } catch (const UnsupportedElement& fault) {
    faults.emplace_back(fault.what());
  }
  faults = all_gather_values(ranks, std::move(faults));
  if (!faults.empty()) left_out.add(key, faults.front());
  return faults.empty();
}

std::vector<Key> choose_keys(CopyContext& context, const std::vector<std::string>& taken) {
  const std::vector<ShardInfo>& shards = context.input.shards();
  const std::vector<int64_t> shares_genes = share_the_genes(context);
  std::map<std::string, std::vector<std::string>> stored;
  std::map<std::string, std::string> obstacles;
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    if (shards[shard].cells.empty()) continue;
    for (const auto& [output, key] :
         place_keys(shards[shard], shares_genes[shard] != 0, obstacles)) {
      stored[output].resize(shards.size());
      stored[output][shard] = key;
    }
  }
  for (const std::string& key : taken) stored.erase(key);
  for (const auto& [key, reason] : obstacles) context.left_out.add(key, reason);

  std::vector<Key> keys;
  const std::vector<std::string>& carried = context.config.carry;
  for (auto& [output, in_shards] : stored) {
    Key key{output, std::move(in_shards)};
    bool everywhere = true;
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      everywhere = everywhere && (shards[shard].cells.empty() || !key.stored[shard].empty());
    }
    const std::string shown = output == "layers/input_X"
                                  ? *std::max_element(key.stored.begin(), key.stored.end())
                                  : output;
    if (!contains(carried, key.part())) {
      context.left_out.add(shown, "input.carry says so");
    } else if (!everywhere) {
      context.left_out.add(shown, "not every shard has it");
    } else {
      keys.push_back(std::move(key));
    }
  }
  return keys;
}

}  // namespace scpipe::passthrough
