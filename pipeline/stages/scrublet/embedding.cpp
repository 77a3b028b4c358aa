#include "core/log.hpp"
#include "core/parallel.hpp"
#include "pipeline/methods/gene_moments.hpp"
#include "pipeline/stages/scrublet/scoring.hpp"

namespace scpipe::scrublet {
namespace {

// The paper's is a million. Any gives the same neighbours, and this one suits the exact sums.
constexpr double kTotal = 1e3;
constexpr int64_t kBlockEntries = int64_t{1} << 18;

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

  Profiles(Analysis& analysis, const Sample& sample, const std::vector<Cell>& cells,
           const Settings& settings, Of kind)
      : analysis_(analysis),
        cells_(cells),
        settings_(settings),
        kind_(kind),
        genes_(std::ssize(sample.genes)),
        rows_(kind == Of::cells ? sample.cells : settings.doublets(sample.cells)),
        row_entries_(divide_up(sample.entries, sample.cells) * (kind == Of::cells ? 1 : 2)),
        divisors_(std::make_shared<std::vector<double>>(rows_)),
        unnormalised_(view_of(sample), analysis.backend),
        normalised_(unnormalised_.view().divide_by_cell(divisors_), analysis.backend) {}

  void for_each_block(const Use& use) {
    const int64_t size = divide_up(kBlockEntries, row_entries_);
    Workers& workers = analysis_.store.workers();
    workers.run(divide_up(rows_, size), workers.count(), [&](size_t index, Worker& worker) {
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

  Analysis& analysis_;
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

Projection fit(Analysis& analysis, Profiles& cells, const Sample& sample, int32_t dims,
               const Settings& settings) {
  Backend& backend = analysis.backend;
  const int64_t genes = std::ssize(sample.genes);
  const auto room =
      analysis.store.reserve(embedding_memory(genes, backend.has_device()),
                             fmt::format("scrublet's PCA on {} genes", with_commas(genes)));
  std::vector<double> triangle;
  Moments moments{.cells = sample.cells, .background = std::vector<double>(genes)};
  {
    const ExactSums sums(backend, genes);
    const ExactSums gram(backend, triangle_offset(genes, genes));
    cells.for_each_block([&](Lane& lane, const Rows& rows, int64_t) {
      lane.gene_sums(rows, nullptr, {.sum = true}, sums.target());
      lane.gram(rows, gram.target());
    });
    moments.sums = backend.values(sums.target());
    triangle = backend.values(gram.target());
  }
  std::vector<double> means, scales;
  for (int64_t gene = 0; gene < genes; ++gene) {
    moments.squares.push_back(triangle[triangle_offset(gene, genes)]);
    const double variance = settings.normalize_variance ? moments.variance(gene) : 1;
    means.push_back(settings.mean_center ? moments.mean(gene) : 0);
    scales.push_back(variance > 0 ? 1 / std::sqrt(variance) : 0);
  }

  Matrix scatter(genes, genes);
  parallel_for(genes, analysis.threads, [&](size_t index, int) {
    const auto j = static_cast<int64_t>(index);
    const double* products = &triangle[triangle_offset(j, genes)];
    for (int64_t i = j; i < genes; ++i) {
      scatter(i, j) = (products[i - j] - moments.sums[i] * means[j]) * scales[i] * scales[j];
    }
  });
  triangle = std::vector<double>();
  const Matrix vectors = backend.top_eigenpairs(std::move(scatter), dims).vectors;

  Projection projection{.shift = std::vector<double>(dims)};
  for (int64_t gene = 0; gene < genes; ++gene) {
    for (int32_t dim = 0; dim < dims; ++dim) {
      projection.by_gene.push_back(vectors(gene, dim) * scales[gene]);
      projection.shift[dim] -= means[gene] * projection.by_gene.back();
    }
  }
  return projection;
}

}  // namespace

Memory embedding_memory(int64_t genes, bool has_device) {
  // A GPU also holds the square that it multiplies into, and the joined triangle.
  constexpr int64_t kGpuBytesForAPair = 13;
  const int64_t triangle = genes * (genes + 1) / 2;
  return {.host = 3 * triangle * static_cast<int64_t>(sizeof(double)) / 2,
          .device = ExactSums::bytes_for(triangle) +
                    (has_device ? kGpuBytesForAPair * genes * genes : 0)};
}

std::vector<float> embed(Analysis& analysis, const Sample& sample, const std::vector<Cell>& cells,
                         int32_t dims, const Settings& settings) {
  Profiles observed(analysis, sample, cells, settings, Profiles::Of::cells);
  const Projection projection = fit(analysis, observed, sample, dims, settings);
  const Buffer by_gene = analysis.backend.upload(projection.by_gene);
  const Buffer shift = analysis.backend.upload(projection.shift);

  std::vector<float> coordinates((sample.cells + settings.doublets(sample.cells)) * dims);
  const auto project_to = [&](int64_t first_point) {
    return [&, first_point](Lane& lane, const Rows& rows, int64_t first_row) {
      std::ranges::copy(lane.project(rows, by_gene.as<double>(), dims, shift.as<double>()),
                        &coordinates[(first_point + first_row) * dims]);
    };
  };
  observed.for_each_block(project_to(0));
  Profiles(analysis, sample, cells, settings, Profiles::Of::doublets)
      .for_each_block(project_to(sample.cells));
  return coordinates;
}

}  // namespace scpipe::scrublet
