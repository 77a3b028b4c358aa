#include "pipeline/output/passthrough/passthrough.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "pipeline/output/annotations.hpp"

namespace scpipe {
namespace {

using passthrough::Key;
using passthrough::MatrixCopy;

constexpr const char* kInputCounts = "layers/input_counts";

bool holds_none(const Mapping& mapping) {
  return std::ranges::any_of(mapping.entries, [](const Mapping::Entry& entry) {
    const auto* inner = entry.element.get<Mapping>();
    return entry.element.get<std::monostate>() != nullptr ||
           (inner != nullptr && holds_none(*inner));
  });
}

}  // namespace

Passthrough::Passthrough(const Config& config, const Input& input, const Table& obs,
                         const Table& var, Communicator& ranks)
    : context_{input, config.input, ranks}, genes_{input.gene_count(), input.genes().maps} {
  note_dropped(obs, var);

  const bool writes = !config.output.path.empty();
  features_ = find_features(context_);
  std::vector<std::string> taken;
  for (const passthrough::Features& features : features_) {
    taken.insert(taken.end(), {"obsm/" + features.name(), "uns/" + features.name()});
    if (contains(config.input.carry, "obsm")) continue;
    context_.left_out.add("obsm/" + features.name(), "input.carry says so");
  }
  for (const Key& key : choose_keys(context_, taken)) {
    const std::string part = key.part();
    if (part == "obsm") {
      if (auto element = passthrough::CellElement::survey(key, context_))
        obsm_.push_back(std::move(*element));
    } else if (part == "uns") {
      add_shared(key, nullptr, uns_, key.name());
    } else if (part == "varm" || part == "varp") {
      add_shared(key, &genes_, part == "varm" ? varm_ : varp_, key.name());
    } else if (key.output.starts_with("raw/varm/")) {  // the keys are sorted, so raw came before
      if (raw_) add_shared(key, &raw_->axis, raw_varm_, Key{key.name()}.name());
    } else if (writes || part == "obsp") {
      add_matrix(key, config.output);
    }
  }
  if (writes) context_.left_out.warn();
}

void Passthrough::note_dropped(const Table& obs, const Table& var) {
  const std::vector<std::string>& carried = context_.config.carry;
  const auto note = [&](const std::string& part, const Table& table,
                        const std::vector<std::string>& names,
                        std::vector<DroppedColumn>& dropped) {
    for (const std::string& name : names) {
      dropped.push_back({name, table.find(name)});
      if (contains(carried, part)) continue;
      context_.left_out.add(fmt::format("{}/{}", part, name), "input.carry says so");
    }
  };
  note("obs", obs, context_.input.dropped_obs(), dropped_obs_);
  note("var", var, context_.input.dropped_var(), dropped_var_);
}

void Passthrough::add_shared(const Key& key, const passthrough::GeneAxis* axis, Mapping& to,
                             const std::string& name) {
  if (auto element = read_shared(key, axis, context_)) to.set(name, std::move(*element));
}

void Passthrough::add_matrix(const Key& key, const OutputConfig& output) {
  const Sources& sources = context_.input.sources();
  const auto is_source = [&](std::optional<int> source) {
    return source && sources.all[*source].keys == key.stored;
  };
  if (key.output == "layers/counts" && output.keep_counts) {
    if (is_source(sources.counts)) return;
    // Other counts than those that were read, such as the ones before a correction, must stay.
    if (auto copy = MatrixCopy::open({kInputCounts, key.stored}, context_)) {
      other_counts_ = std::move(copy);
    }
    return;
  }
  if (key.output == "raw" && output.keep_raw == true) {
    const bool is_remade = is_source(sources.unscaled) || context_.input.shards()[0].record.exists;
    if (is_source(sources.counts) ? !output.keep_counts : !is_remade) {
      context_.left_out.add(key.output, "output.keep_raw takes the place");
    }
    return;
  }
  std::optional<MatrixCopy> copy = MatrixCopy::open(key, context_);
  if (copy && key.output == "raw") {
    raw_ = join_raw_genes(context_);
    if (!raw_) return;
  }
  if (copy) matrices_.push_back(std::move(*copy));
}

void Passthrough::plan(Plan& plan) {
  for (const passthrough::Features& features : features_) {
    const auto measured_in = [&features](int shard) { return features.measured_in(shard); };
    const auto read = [this, &features](const Mask& cells, int threads) {
      return features.counts.load(features.target(), cells, threads, context_, DType::f32);
    };
    plan.forecast.features[features.name()] = {features.var, measured_in, read};
  }
  for (const passthrough::CellElement& element : obsm_) {
    plan.forecast.obsm_widths[element.name()] = element.width();
    plan.holds_for_each_cell<std::byte>(element.bytes_per_cell(context_.input.my_pieces().size()));
  }
  for (const MatrixCopy& matrix : matrices_) {
    if (matrix.key().part() == "obsp") plan.forecast.obsp_is_made[matrix.key().name()] = false;
  }
  for (const Mapping::Entry& entry : uns_.entries) plan.forecast.uns.set(entry.name, entry.element);
  plan.holds_for_each_cell<uint32_t, int64_t>(std::ssize(matrices_) + std::ssize(features_));
}

int64_t Passthrough::likely_bytes() const {
  int64_t bytes = 0;
  for (const MatrixCopy& matrix : matrices_) bytes += matrix.likely_bytes(context_);
  return bytes;
}

void Passthrough::give_way(const std::string& key) {
  std::erase_if(matrices_, [&](const MatrixCopy& matrix) { return matrix.key().output == key; });
}

void Passthrough::load(Analysis& analysis, const Plan& plan) {
  const Mask& cells = *analysis.view.cells();
  for (const MatrixCopy& matrix : matrices_) {
    const Key& key = matrix.key();
    if (key.part() != "obsp" || !plan.needed_obsp().contains(key.name())) continue;
    graphs_room_.push_back(analysis.store.reserve({.host = matrix.likely_bytes(context_)},
                                                  "the input's " + key.output));
    analysis.obsp.set(key.name(), {matrix.load(graph_target(key.output, cells, false), cells,
                                               analysis.store.workers().count(), context_)});
  }
  for (const passthrough::CellElement& element : obsm_)
    analysis.obsm.set(element.name(), element.read(context_));
  input_has_none_ = holds_none(uns_);
  analysis.uns = std::move(uns_);
}

// Each shard's graph is a block on the diagonal.
MatrixCopy::Target Passthrough::graph_target(const std::string& key, const Mask& cells,
                                             bool one_file_per_shard) const {
  const std::vector<ShardInfo>& shards = context_.input.shards();
  const auto all = std::make_shared<const Mask>(context_.ranks.all_gather(cells));
  std::vector<int64_t> kept_before{0};
  for (const ShardInfo& shard : shards) {
    const int64_t kept = count_kept(std::span(*all).subspan(shard.cells.begin, shard.cells.size()));
    kept_before.push_back(one_file_per_shard ? 0 : kept_before.back() + kept);
  }
  return {key, AnnDataWriter::kSquare,
          [&shards, all, kept_before](const ShardPiece& piece, int64_t columns) {
            GeneMap map(columns);
            auto next = static_cast<int32_t>(kept_before[piece.shard]);
            const uint8_t* kept = all->data() + shards[piece.shard].cells.begin;
            for (int64_t cell = 0; cell < columns; ++cell)
              map[cell] = kept[cell] != 0 ? next++ : -1;
            return map;
          }};
}

void Passthrough::drop(Table& table, const std::vector<DroppedColumn>& columns) {
  for (const DroppedColumn& column : columns) {
    if (table.find(column.name) == column.column.lock()) table.erase(column.name);
  }
}

void Passthrough::drop_columns(Analysis& analysis) const {
  drop(analysis.obs, dropped_obs_);
  drop(analysis.var, dropped_var_);
}

Table Passthrough::kept_columns(Table obs) const {
  drop(obs, dropped_obs_);
  return obs;
}

void Passthrough::add_by_genes(const GeneMap& columns, AnnDataWriter::Annotations& annotations) {
  Mask keep;
  for (const int32_t column : columns) keep.push_back(column >= 0 ? 1 : 0);
  cut_to_genes(varm_, varp_, GeneSet(keep));
  for (auto [from, to] : {std::pair{&varm_, &annotations.varm}, {&varp_, &annotations.varp}}) {
    for (Mapping::Entry& entry : from->entries) {
      if (to->find(entry.name) == nullptr) to->set(entry.name, std::move(entry.element));
    }
  }
}

void Passthrough::write(Analysis& analysis, AnnDataWriter& writer, bool one_file_per_shard,
                        AnnDataWriter::Annotations& annotations) {
  const Mask& cells = *analysis.view.cells();
  const int threads = analysis.store.workers().count();
  if (other_counts_ && !other_counts_->repeats_input(threads, context_)) {
    log::info("output.keep_counts takes the place of the input's layers/counts, which goes to {}",
              kInputCounts);
    matrices_.push_back(std::move(*other_counts_));
  }
  // For each of the chosen matrix's genes, its column in the output.
  const GeneMap columns = composed(context_.input.genes().widened_places, genes_.genes,
                                   analysis.view.genes()->column_of);
  if (std::ssize(columns) - std::ranges::count(columns, -1) == analysis.view.columns()) {
    add_by_genes(columns, annotations);
  } else {
    constexpr const char* kReason = "the stages took more genes from raw than it has";
    std::erase_if(matrices_, [&](const MatrixCopy& matrix) {
      if (matrix.key().part() == "layers") context_.left_out.add(matrix.key().output, kReason);
      return matrix.key().part() == "layers";
    });
    for (const std::string& name : varm_.names()) {
      if (annotations.varm.find(name) == nullptr) context_.left_out.add("varm/" + name, kReason);
    }
    for (const std::string& name : varp_.names()) context_.left_out.add("varp/" + name, kReason);
    context_.left_out.warn();
  }
  if (!contains(context_.config.carry, "obsm")) features_.clear();
  for (passthrough::Features& features : features_) {
    features.counts.write(features.target(), cells, threads, context_, writer);
    log::info("obsm/{} has {}", features.name(), plural(features.axis.genes, "feature"));
    annotations.uns.set(features.name(), {Mapping().set("var", {std::move(features.var)})});
  }
  for (const MatrixCopy& matrix : matrices_) {
    const Stopwatch stopwatch;
    const Key& key = matrix.key();
    MatrixCopy::Target target;
    if (key.part() == "obsp") {
      target = graph_target(key.output, cells, one_file_per_shard);
    } else if (key.part() == "raw") {  // as in anndata, it keeps all its genes
      target = {"raw/X", raw_->axis.genes, [&](const ShardPiece& piece, int64_t stored) {
                  return composed(*raw_->axis.maps[piece.shard], stored, {});
                }};
    } else {
      target = {key.output, analysis.view.columns(), [&](const ShardPiece& piece, int64_t stored) {
                  return composed(*genes_.maps[piece.shard], stored, columns);
                }};
    }
    matrix.write(target, cells, threads, context_, writer);
    log::info("copied {} from the input in {:.3f} s", key.output, stopwatch.seconds());
  }
  // Whoever could open the input can open an output with None in it.
  annotations.keep_none = input_has_none_;
  if (!raw_) return;
  annotations.raw_var = std::move(raw_->var);
  annotations.raw_varm = std::move(raw_varm_);
}

}  // namespace scpipe
