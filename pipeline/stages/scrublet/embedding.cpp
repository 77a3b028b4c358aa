#include <map>
#include <mutex>
#include <numeric>

#include "pipeline/methods/gene_moments.hpp"
#include "pipeline/methods/rough_pca.hpp"
#include "pipeline/stages/scrublet/scoring.hpp"

namespace scpipe::scrublet {
namespace {

// The paper's is a million. Any gives the same neighbours, and this one suits the exact sums.
constexpr double kTotal = 1e3;
constexpr int64_t kBlockEntries = int64_t{1} << 20;

// How many of `count` molecules are kept, by skipping from each kept one to the next.
float thinned(float count, double rate, uint64_t key) {
  const double log_of_loss = std::log1p(-rate);
  double left = std::round(count);
  for (uint64_t kept = 0;; ++kept) {
    left -= std::floor(std::log(random_uniform(key, kept)) / log_of_loss) + 1;
    if (left < 0) return static_cast<float>(kept);
  }
}

// A sample's cells or doublets as blocks on the back end, normalised by a view.
class Profiles {
 public:
  enum class Of : uint8_t { cells, doublets };
  using Use = std::function<void(Lane&, const Rows&, int64_t first_row)>;

  Profiles(Scorer& scorer, const Sample& sample, const std::vector<Cell>& cells,
           const Settings& settings, Of kind)
      : scorer_(scorer),
        cells_(cells),
        settings_(settings),
        kind_(kind),
        genes_(std::ssize(sample.genes)),
        rows_(kind == Of::cells ? sample.cells : settings.doublets(sample.cells)),
        row_entries_(divide_up(sample.entries, sample.cells) * (kind == Of::cells ? 1 : 2)),
        divisors_(std::make_shared<std::vector<double>>(rows_)),
        unnormalised_(view_of(sample), scorer.analysis.backend),
        normalised_(unnormalised_.view().divide_by_cell(divisors_), scorer.analysis.backend) {}

  // Each row's total, in proportion, once its block has been visited.
  const std::vector<double>& totals() const { return *divisors_; }

  void for_each_block(const Use& use) {
    const int64_t size = divide_up(kBlockEntries, row_entries_);
    Workers& workers = scorer_.analysis.store.workers();
    workers.run(divide_up(rows_, size), scorer_.grid.threads(), [&](size_t index, Worker& worker) {
      const int64_t first = static_cast<int64_t>(index) * size;
      const Block built = build({first, std::min(rows_, first + size)}, worker);
      const Block block =
          copy_block(built, worker.staged.room_for(built.packed_bytes()), *worker.lane);
      std::vector<uint32_t> row_of;
      const auto sums = worker.lane->cell_sums(unnormalised_.over(block, first, row_of));
      for (size_t i = 0; i < sums.size(); ++i) (*divisors_)[first + i] = sums[i].total / kTotal;
      use(*worker.lane, normalised_.over(block, first, row_of), first);
    });
  }

 private:
  // As in scanpy, cells are brought to their median total before the logarithm, and doublets
  // aren't.
  View view_of(const Sample& sample) const {
    View view(rows_, genes_);
    if (!settings_.log_transform) return view;
    if (kind_ == Of::cells) {
      auto sizes = std::make_shared<std::vector<double>>();
      for (const Cell& cell : cells_) sizes->push_back(cell.total / sample.median_total);
      view = view.divide_by_cell(std::move(sizes));
    }
    return view.log1p(1);
  }

  Block build(Range rows, Worker& worker) const {
    worker.builder.begin({rows.size(), rows.size() * row_entries_, genes_, genes_});
    std::vector<int32_t> genes;
    std::vector<float> counts;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (kind_ == Of::doublets) simulate(row, genes, counts);
      const Cell cell = kind_ == Of::cells ? cells_[row] : Cell{genes, counts};
      worker.builder.add_row(TypedSpan::of(cell.genes.data(), cell.genes.size()),
                             TypedSpan::of(cell.counts.data(), cell.counts.size()));
    }
    return worker.builder.finish();
  }

  // Both parents' entries, which the builder adds up.
  void simulate(int64_t doublet, std::vector<int32_t>& genes, std::vector<float>& counts) const {
    genes.clear();
    counts.clear();
    for (const int64_t parent : settings_.parents(doublet, std::ssize(cells_))) {
      genes.insert(genes.end(), cells_[parent].genes.begin(), cells_[parent].genes.end());
      counts.insert(counts.end(), cells_[parent].counts.begin(), cells_[parent].counts.end());
    }
    const double rate = settings_.synthetic_doublet_umi_subsampling;
    for (size_t i = 0; rate < 1 && i < counts.size(); ++i) {
      counts[i] = thinned(counts[i], rate, random_bits(settings_.key_of(doublet), 2 + i));
    }
  }

  Scorer& scorer_;
  const std::vector<Cell>& cells_;
  const Settings& settings_;
  Of kind_;
  int64_t genes_, rows_, row_entries_;
  std::shared_ptr<std::vector<double>> divisors_;
  BoundView unnormalised_, normalised_;
};

// Takes normalised counts to the components, with the genes' centring and scaling folded in.
struct Projection {
  std::vector<double> by_gene;  // genes x dims
  std::vector<double> shift;
};

// How the genes are centred and scaled.
struct Standardisation {
  Standardisation(const Moments& moments, const Settings& settings) {
    for (size_t gene = 0; gene < moments.sums.size(); ++gene) {
      const double variance = settings.normalize_variance ? moments.variance(gene) : 1;
      means.push_back(settings.mean_center ? moments.mean(gene) : 0);
      scales.push_back(variance > 0 ? 1 / std::sqrt(variance) : 0);
    }
  }

  Projection onto(const Matrix& axes) const {
    Projection projection{.shift = std::vector<double>(axes.columns)};
    for (int64_t gene = 0; gene < axes.rows; ++gene) {
      for (int64_t dim = 0; dim < axes.columns; ++dim) {
        projection.by_gene.push_back(axes(gene, dim) * scales[gene]);
        projection.shift[dim] -= means[gene] * projection.by_gene.back();
      }
    }
    return projection;
  }

  std::vector<double> means, scales;
};

Projection fit_by_covariance(Scorer& scorer, Profiles& cells, const Sample& sample, int32_t dims,
                             const Settings& settings) {
  const Grid& grid = scorer.grid;
  const int64_t genes = std::ssize(sample.genes);
  const ExactSums sums(grid.backend(), 2 * genes);
  const ExactSums gram(grid.backend(), triangle_offset(genes, genes));
  cells.for_each_block([&](Lane& lane, const Rows& rows, int64_t) {
    lane.gene_sums(rows, nullptr, {.sum = true, .squares = true}, sums.target());
    lane.gram(rows, gram.target());
  });
  const std::vector<double> both = grid.backend().values(sums.target());
  const Moments moments{sample.cells,
                        {both.begin(), both.begin() + genes},
                        {both.begin() + genes, both.end()},
                        std::vector<double>(genes)};
  const Standardisation by(moments, settings);

  const auto their_sums = grid.upload(moments.sums), means = grid.upload(by.means),
             scales = grid.upload(by.scales);
  const auto scatter = grid.array<float>(genes * genes);
  grid.run(scatter.size(),
           FillScatter{gram.target(), static_cast<uint32_t>(genes), their_sums.data(), means.data(),
                       scales.data(), scatter.data()});
  if (genes >= pca::fewest_rough_columns(dims))
    return by.onto(pca::dense_axes(grid, scatter.data(), genes, dims));
  Matrix small(genes, genes);
  std::ranges::copy(grid.download(scatter), small.values.begin());
  return by.onto(top_eigenpairs(std::move(small), dims).vectors);
}

// With more, it is quicker to form the covariance.
int64_t most_entries_to_iterate(int64_t genes, int64_t dims) {
  return genes < pca::fewest_rough_columns(dims) ? 0
                                                 : std::min<int64_t>(genes * genes, INT32_MAX / 2);
}

pca::SparseCells gather_normalised(Profiles& cells, const Sample& sample) {
  std::mutex mutex;
  std::map<int64_t, std::vector<ThinProduct::Entry>> parts;
  pca::SparseCells all{std::ssize(sample.genes), std::vector<uint32_t>(sample.cells + 1)};
  cells.for_each_block([&](Lane& lane, const Rows& rows, int64_t first_row) {
    const Lane::SparseRows sparse = lane.export_sparse(rows, DType::f32);
    std::adjacent_difference(sparse.offsets.begin() + 1, sparse.offsets.end(),
                             &all.offsets[first_row + 1]);
    std::vector<ThinProduct::Entry> entries(sparse.columns.size());
    for (size_t i = 0; i < entries.size(); ++i) {
      entries[i] = {sparse.columns[i], sparse.values.as<float>()[i]};
    }
    const std::lock_guard lock(mutex);
    parts[first_row] = std::move(entries);
  });
  std::partial_sum(all.offsets.begin(), all.offsets.end(), all.offsets.begin());
  all.entries.reserve(all.offsets.back() + all.columns);  // and the means, which join them
  for (const auto& part : parts)
    all.entries.insert(all.entries.end(), part.second.begin(), part.second.end());
  return all;
}

Projection fit_by_iterating(Scorer& scorer, Profiles& cells, const Sample& sample, int32_t dims,
                            const Settings& settings) {
  pca::SparseCells matrix = gather_normalised(cells, sample);
  std::vector<double> means(matrix.columns);
  Moments moments{sample.cells, means, means, means};
  for (const auto [gene, value] : matrix.entries) {
    moments.sums[gene] += value;
    moments.squares[gene] += double{value} * value;
  }
  const Standardisation by(moments, settings);
  for (auto& [gene, value] : matrix.entries) value = static_cast<float>(value * by.scales[gene]);
  std::ranges::transform(by.means, by.scales, means.begin(), std::multiplies());
  return by.onto(pca::sparse_axes(scorer.grid, std::move(matrix), means, dims));
}

// The sum of two cells' counts lies between them, nearer to the deeper one.
void mix_parents(std::span<float> coordinates, int64_t dims, const std::vector<double>& totals,
                 const Settings& settings) {
  const int64_t cells = std::ssize(totals);
  for (int64_t doublet = 0; doublet < settings.doublets(cells); ++doublet) {
    const auto [one, other] = settings.parents(doublet, cells);
    const bool has_counts = totals[one] + totals[other] > 0;
    const double own = has_counts ? totals[one] : 1;
    const double theirs = has_counts ? totals[other] : 1;
    for (int64_t dim = 0; dim < dims; ++dim) {
      coordinates[(cells + doublet) * dims + dim] = static_cast<float>(
          (own * coordinates[one * dims + dim] + theirs * coordinates[other * dims + dim]) /
          (own + theirs));
    }
  }
}

}  // namespace

Memory embedding_memory(int64_t cells, int64_t genes, int64_t dims, bool has_device) {
  // For each pair of genes, the scatter; and on a GPU what it multiplies into.
  const int64_t for_a_pair = has_device ? 22 : 4;
  const Memory covariance{
      .host = genes * pca::fewest_rough_columns(dims) * int64_t{sizeof(double)},
      .device = ExactSums::bytes_for(genes * (genes + 1) / 2) + for_a_pair * genes * genes};
  const int64_t entries = std::min(cells * genes / 4, most_entries_to_iterate(genes, dims));
  return covariance.at_least(pca::sparse_axes_memory(cells, genes, entries, dims));
}

std::vector<float> embed(Scorer& scorer, const Sample& sample, const std::vector<Cell>& cells,
                         int32_t dims, const Settings& settings) {
  Profiles observed(scorer, sample, cells, settings, Profiles::Of::cells);
  const bool iterates = sample.entries <= most_entries_to_iterate(std::ssize(sample.genes), dims);
  const Projection projection =
      (iterates ? fit_by_iterating : fit_by_covariance)(scorer, observed, sample, dims, settings);
  const auto by_gene = scorer.grid.upload(projection.by_gene);
  const auto shift = scorer.grid.upload(projection.shift);
  std::vector<float> coordinates((sample.cells + settings.doublets(sample.cells)) * dims);
  const auto project_to = [&](int64_t first_point) {
    return [&, first_point](Lane& lane, const Rows& rows, int64_t first_row) {
      std::ranges::copy(lane.project(rows, by_gene.data(), dims, shift.data()),
                        &coordinates[(first_point + first_row) * dims]);
    };
  };
  observed.for_each_block(project_to(0));
  if (settings.log_transform || settings.synthetic_doublet_umi_subsampling < 1) {
    Profiles(scorer, sample, cells, settings, Profiles::Of::doublets)
        .for_each_block(project_to(sample.cells));
  } else {
    mix_parents(coordinates, dims, observed.totals(), settings);
  }
  return coordinates;
}

}  // namespace scpipe::scrublet
