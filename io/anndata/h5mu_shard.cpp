#include "io/anndata/h5mu_shard.hpp"

#include <fmt/ranges.h>

#include <map>

#include "core/text.hpp"
#include "io/anndata/frame_reader.hpp"
#include "io/anndata/h5ad_shard.hpp"
#include "io/feature_kinds.hpp"
#include "io/matrix_sample.hpp"
#include "io/row_sorter.hpp"
#include "io/shard_parts.hpp"
#include "io/shard_wrapper.hpp"

namespace scpipe {
namespace {

// The source's rows as other cells', of which `cell_of` has one for each row, or -1.
std::shared_ptr<MatrixSource> rearranged(const std::shared_ptr<MatrixSource>& source,
                                         std::vector<int32_t> cell_of, int64_t cells,
                                         const ReadOptions& options) {
  RowSorter::Matrix matrix{.rows = cells,
                           .columns = source->columns(),
                           .entries = stored_values(*source, std::ssize(cell_of)),
                           .type = source->stored_type()};
  matrix.scan = [source, cell_of = std::move(cell_of)](size_t /*part*/, EntrySink& sink) {
    std::vector<int64_t> features;
    const BlockBuilder::Bypass take = [&](int64_t row, const TypedSpan* genes, TypedSpan values) {
      features.resize(values.size);
      if (genes != nullptr) tree::to_integers(*genes, features.data());
      with_type(values.type, [&](auto zero) {
        for (size_t i = 0; i < values.size; ++i) {
          const int64_t feature = genes != nullptr ? features[i] : static_cast<int64_t>(i);
          if (feature < 0 || feature >= source->columns())
            throw BadRow(0, "an index is outside its matrix");
          const auto value = values.as<decltype(zero)>()[i];
          if (value != zero) sink.add(cell_of[row], feature, static_cast<double>(value));
        }
      });
    };
    BlockBuilder builder;
    builder.begin({.rows = std::ssize(cell_of),
                   .source_genes = source->columns(),
                   .genes = source->columns(),
                   .bypass = &take});
    source->reader()->read({0, std::ssize(cell_of)}, builder);
  };
  return std::make_shared<RowSorter>(std::move(matrix), options);
}

std::string choose_modality(const tree::Node& all, const std::string& given) {
  const std::vector<std::string> names = all.names();
  if (contains(names, given)) return given;
  std::vector<std::string> of_genes = names;
  if (names.size() > 1)
    std::erase_if(of_genes, [](const std::string& name) { return !is_gene_type(name); });
  if (given.empty() && of_genes.size() == 1) return of_genes[0];
  throw UserError(
      "{} has {}; set input.modality to the one with the genes: {}", all.path().string(),
      given.empty() ? "no single modality named rna" : fmt::format("no modality '{}'", given),
      fmt::join(names, ", "));
}

class MuData final : public ShardWrapper {
 public:
  MuData(const tree::Node& root, const std::string& chosen, const ReadOptions& options)
      : ShardWrapper(open_h5ad(*root.at("mod/" + chosen), options)),
        options_(options),
        chosen_(chosen) {
    const Strings names = cell_names({0, cells()});
    const std::vector<std::string> taken = inner_->other_keys();
    ReadOptions of_counts = options;
    of_counts.matrix = {"layers/counts", "X", kAnyMatrix};
    for (const std::string& name : root.at("mod")->names()) {
      if (name == chosen) continue;
      Modality other{open_h5ad(*root.at("mod/" + name), of_counts)};
      if (!other.shard->matrix()) {
        warnings_.push_back(
            fmt::format("the modality {} is left out, since it has no matrix", name));
        continue;
      }
      align(other, name, names);
      std::string key = name;
      while (contains(taken, "obsm/" + key) || contains(taken, "uns/" + key)) key += "_counts";
      others_.emplace(key, std::move(other));
    }
    if (root.has("obs")) read_shared_obs(root, names);
    if (const tree::NodePtr embeddings = root.find("obsm")) {
      for (const std::string& name : embeddings->names()) {
        if (!root.at("mod")->has(name))
          warnings_.push_back(fmt::format("obsm/{} of all modalities is left out", name));
      }
    }
  }

  std::string format() const override {
    return fmt::format("MuData's {}, {}", chosen_, inner_->format());
  }

  Table obs(Range rows) override {
    Table table = inner_->obs(rows);
    for (const Table::Entry& entry : rows_of(shared_obs_, numbers_of_rows(rows)).columns) {
      if (!table.find(entry.name)) table.columns.push_back(entry);
    }
    return table;
  }

  std::vector<std::string> other_keys() override {
    std::vector<std::string> keys = inner_->other_keys();
    for (const auto& [key, other] : others_) keys.insert(keys.end(), {"obsm/" + key, "uns/" + key});
    return keys;
  }

  std::shared_ptr<MatrixSource> other_matrix(const std::string& key) override {
    const Modality* other = under("obsm/", key);
    if (other == nullptr) return inner_->other_matrix(key);
    const std::shared_ptr<MatrixSource> source =
        other->shard->other_matrix(other->shard->matrix_key());
    const bool is_aligned = other->cell_of == numbers_of_rows({0, cells()});
    return is_aligned && !source->is_dense()
               ? source
               : rearranged(source, other->cell_of, cells(), options_);
  }

  Element other_element(const std::string& key) override {
    const Modality* other = under("uns/", key);
    if (other == nullptr) return inner_->other_element(key);
    return {Mapping().set("var", {other->shard->var()})};
  }

  std::vector<std::string> warnings() override {
    std::vector<std::string> all = inner_->warnings();
    all.insert(all.end(), warnings_.begin(), warnings_.end());
    return all;
  }

 private:
  struct Modality {
    std::unique_ptr<Shard> shard;
    std::vector<int32_t> cell_of;  // for each of its rows
  };

  const Modality* under(const std::string& part, const std::string& key) const {
    const auto found =
        key.starts_with(part) ? others_.find(key.substr(part.size())) : others_.end();
    return found == others_.end() ? nullptr : &found->second;
  }

  void align(Modality& other, const std::string& name, const Strings& names) {
    const Strings own = other.shard->cell_names({0, other.shard->cells()});
    other.cell_of = places_of(own, names);
    const int64_t shared = std::ssize(own) - std::ranges::count(other.cell_of, -1);
    if (own != names && count_distinct(other.cell_of) < shared) {
      throw UserError(
          "{}: cells' names repeat in the modality {}, so they can't be matched; make them unique",
          files().at(0).string(), name);
    }
    if (shared < cells()) {
      warnings_.push_back(fmt::format("the modality {} lacks {}, whose counts there are zero", name,
                                      plural(cells() - shared, "cell")));
    }
    if (!other.shard->other_keys().empty() || !other.shard->obs({}).columns.empty()) {
      warnings_.push_back(fmt::format("of the modality {}, only var and {} are kept", name,
                                      other.shard->matrix_key()));
    }
  }

  static int64_t count_distinct(std::vector<int32_t> places) {
    std::erase(places, -1);
    std::ranges::sort(places);
    return std::unique(places.begin(), places.end()) - places.begin();
  }

  // mudata copies the modalities' own columns there, as MODALITY:NAME.
  void read_shared_obs(const tree::Node& root, const Strings& names) {
    const h5ad::FrameReader frame(root.at("obs"), {});
    const Range all{0, frame.rows()};
    Table table = frame.columns(all, &warnings_);
    std::erase_if(table.columns,
                  [&](const Table::Entry& entry) { return entry.name.starts_with(chosen_ + ":"); });
    if (!table.columns.empty()) shared_obs_ = rows_of(table, places_of(names, frame.index(all)));
  }

  ReadOptions options_;
  std::string chosen_;
  std::map<std::string, Modality> others_;
  Table shared_obs_;
  std::vector<std::string> warnings_;
};

}  // namespace

bool is_mudata(const tree::Node& root) {
  return root.has("mod") && !root.has("X");
}

std::unique_ptr<Shard> open_mudata(const tree::Node& root, const ReadOptions& options) {
  return std::make_unique<MuData>(root, choose_modality(*root.at("mod"), options.modality),
                                  options);
}

}  // namespace scpipe
