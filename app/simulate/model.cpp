#include "app/simulate/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/parallel.hpp"
#include "core/random.hpp"

namespace scpipe::simulate {
namespace {

// At this many genes, a typical cell has this many draws and about 1,900 genes.
constexpr double kAtlasGenes = 28'000;
constexpr double kAtlasDraws = 3'800;
constexpr int kLineages = 5;
constexpr double kDamagedCells = 0.03;

constexpr std::array kMitochondrial{"ND1", "ND2",  "CO1", "CO2", "ATP8", "ATP6", "CO3",
                                    "ND3", "ND4L", "ND4", "ND5", "ND6",  "CYB"};

enum class Stream : uint8_t { level, lineage, type, batch, program, cells };

uint64_t key_for(Stream stream, uint64_t index = 0) {
  return random_bits(random_bits(0, static_cast<uint64_t>(stream)), index);
}

// Takes the numbers of one key in turn.
class Dice {
 public:
  explicit Dice(uint64_t key) : key_(key) {}

  uint64_t bits() { return random_bits(key_, counter_++); }
  double uniform() { return random_uniform(key_, counter_++); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  // With mean 1.
  double lognormal(double spread) { return std::exp(spread * (normal() - spread / 2)); }

 private:
  uint64_t key_;
  uint64_t counter_ = 0;
};

// The mitochondrial genes come last, and are at most a tenth of all.
int64_t nuclear_genes(int64_t genes) {
  return genes - std::clamp<int64_t>(genes / 10, 1, kMitochondrial.size());
}

// A bent log-normal: a long tail of genes that are hardly ever seen, and a few in every cell.
std::vector<double> base_levels(int64_t genes) {
  std::vector<double> levels(nuclear_genes(genes));
  Dice dice(key_for(Stream::level));
  for (double& level : levels) {
    const double z = std::min(dice.normal(), 3.5);
    level = std::exp(z * (3.3 - 0.3 * z));
  }
  return levels;
}

// Moves a share of the genes up or down.
void regulate(std::vector<double>& levels, double share, double spread, uint64_t key) {
  Dice dice(key);
  for (double& level : levels) {
    if (dice.uniform() < share) level *= std::exp(spread * std::clamp(dice.normal(), -2.5, 2.5));
  }
}

// About `genes` genes, flatter than the base, so that a source stands out in weak genes too.
AliasTable gene_set(const std::vector<double>& levels, double genes, uint64_t key) {
  Dice dice(key);
  std::vector<double> weights(levels.size());
  for (int64_t i = 0; i < static_cast<int64_t>(genes) + 2; ++i) {
    const size_t gene = dice.bits() % levels.size();
    weights[gene] = std::pow(levels[gene], 0.15);
  }
  return AliasTable(weights);
}

Column labels(const std::vector<int32_t>& codes, const char* stem, int count) {
  Strings categories;
  for (int i = 0; i < count; ++i) categories.push_back(fmt::format("{}{}", stem, i));
  return Column::categorical(Array::of(codes), Column::of_text(std::move(categories)));
}

}  // namespace

Model::Model(const Shape& shape, int threads)
    : shape_(shape),
      typical_draws_(kAtlasDraws * std::sqrt(static_cast<double>(shape.genes) / kAtlasGenes)),
      types_(shape.types) {
  const std::vector<double> levels = base_levels(shape.genes);
  const auto genes = static_cast<double>(levels.size());
  // With few genes, more of them must tell the types apart.
  const double markers = std::clamp(250 / genes, 0.025, 0.3);
  parallel_for(types_.size(), threads, [&](size_t type, int /*worker*/) {
    std::vector<double> own = levels;
    regulate(own, 2 * markers, 1.4, key_for(Stream::lineage, type % kLineages));
    regulate(own, markers, 1.4, key_for(Stream::type, type));
    types_[type] = AliasTable(own);
  });
  for (int batch = 0; batch < kBatches; ++batch) {
    batches_.push_back(gene_set(levels, genes / 10, key_for(Stream::batch, batch)));
  }
  for (int program = 0; program < kPrograms; ++program) {
    programs_.push_back(gene_set(levels, std::sqrt(genes) / 4, key_for(Stream::program, program)));
  }

  std::vector<double> weights(shape.genes);
  for (size_t gene = levels.size(); gene < weights.size(); ++gene) {
    weights[gene] = static_cast<double>(1 + gene % 4);
  }
  mitochondria_ = AliasTable(weights);
  weights.clear();
  for (int type = 0; type < shape.types; ++type) weights.push_back(std::pow(type + 2, -0.8));
  type_shares_ = AliasTable(weights);
}

Table Model::var() const {
  const int64_t nuclear = nuclear_genes(shape_.genes);
  Table var;
  Strings ids;
  for (int64_t gene = 0; gene < shape_.genes; ++gene) {
    var.index.push_back(gene < nuclear ? fmt::format("GENE{}", gene)
                                       : fmt::format("MT-{}", kMitochondrial.at(gene - nuclear)));
    ids.push_back(fmt::format("SIMG{:011}", gene));
  }
  var.set("ensembl_id", Column::of_text(std::move(ids)));
  return var;
}

Table Model::obs(Range cells) const {
  Table obs;
  std::vector<int32_t> codes(cells.size());
  for (int64_t i = 0; i < cells.size(); ++i) codes[i] = type_of(cells.begin + i);
  obs.set("cell_type", labels(codes, "type", shape_.types));
  for (int64_t i = 0; i < cells.size(); ++i) codes[i] = batch_of(cells.begin + i);
  obs.set("batch", labels(codes, "batch", kBatches));
  return obs;
}

Strings Model::names(Range cells) const {
  Strings names;
  for (int64_t cell = cells.begin; cell < cells.end; ++cell) {
    names.push_back(fmt::format("cell{}-{}", cell, shape_.seed));
  }
  return names;
}

uint64_t Model::key_of(int64_t cell) const {
  return random_bits(key_for(Stream::cells, shape_.seed), cell);
}

int32_t Model::type_of(int64_t cell) const {
  return static_cast<int32_t>(type_shares_.view().draw(random_bits(key_of(cell), 0)));
}

int32_t Model::batch_of(int64_t cell) const {
  return static_cast<int32_t>(cell * kBatches / shape_.cells);
}

std::array<Model::Portion, Model::kPrograms + 3> Model::portions(int64_t cell) const {
  Dice dice(random_bits(key_of(cell), 1));
  // A damaged cell has leaked most of its RNA, but kept its mitochondria.
  const double kept = dice.uniform() < kDamagedCells ? 0.05 : 1;
  const double draws = typical_draws_ * dice.lognormal(0.4);
  std::array<Portion, kPrograms + 3> portions{};
  size_t filled = 0;
  const auto add = [&](const AliasTable& source, double share) {
    const auto count = static_cast<int64_t>(draws * share + dice.uniform());
    portions.at(filled++) = {&source, count, dice.bits()};
  };
  add(types_[type_of(cell)], 0.8 * kept);
  add(batches_[batch_of(cell)], 0.02 * kept);
  add(mitochondria_, 0.04 * dice.lognormal(0.35));
  for (int program = 0; program < kPrograms; ++program) {
    add(programs_[program], (0.006 - 0.0001 * program) * kept * dice.lognormal(1.0));
  }
  return portions;
}

}  // namespace scpipe::simulate
