// Every matrix kernel against plain arithmetic on a dense copy, over each kind of block and view.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <optional>

#include "core/block_builder.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "kernels/aggregate/count_sums.hpp"
#include "kernels/backend/bound_view.hpp"
#include "kernels/backend/exact_sums.hpp"
#include "kernels/backend/grid.hpp"
#include "kernels/residuals/zero_residuals.hpp"
#include "tests/unit/kernels/both_backends.hpp"

namespace scpipe {
namespace {

using Line = std::vector<double>;
using Dense = std::vector<Line>;

constexpr int kCells = 75;
constexpr int kUsedGenes = 150;

struct Storage {
  const char* name;
  int genes;  // the used ones are spread over these
  double unit;
  double density;
  DType gene_type, value_type;
};

constexpr std::array<Storage, 4> kStorages{{
    {"small counts", kUsedGenes, 1, 0.2, DType::u16, DType::u16},
    {"nearly full", kUsedGenes, 1, 0.95, DType::u16, DType::u16},
    {"floats", kUsedGenes, 0.25, 0.2, DType::u16, DType::f32},
    {"doubles and many genes", 70'050, 0.1, 0.3, DType::u32, DType::f64},
}};

// A block on the back end, a view of it, and what the view should show.
class Case {
 public:
  Case(Backend& backend, const Storage& storage)
      : lane(backend.make_lane()), backend_(backend), view_(kCells, storage.genes) {
    BlockBuilder builder;
    builder.begin({.rows = kCells, .source_genes = storage.genes, .genes = storage.genes});
    const int stride = storage.genes / kUsedGenes;
    Mask used(storage.genes);
    for (int cell = 0; cell < kCells; ++cell) {
      Line stored(storage.genes);
      Line& shown = expected.emplace_back();
      for (int i = 0; i < kUsedGenes; ++i) {
        const bool present = cell != 3 && random_uniform(cell, i) < storage.density;
        shown.push_back(
            present ? storage.unit * static_cast<double>(1 + random_bits(i, cell + 999) % 40) : 0);
        stored[i * stride] = shown.back();
        used[i * stride] = 1;
      }
      builder.add_dense_row(TypedSpan::of(stored.data(), stored.size()));
    }
    const Block built = builder.finish();
    REQUIRE(built.gene_type == storage.gene_type);
    REQUIRE(built.value_type == storage.value_type);
    memory_ = Buffer(backend.memory(), built.packed_bytes());
    block = built.placed_at(memory_.data());
    lane->copy(block.offsets, built.offsets, built.offset_bytes());
    lane->copy(block.genes, built.genes, built.gene_bytes());
    lane->copy(block.values, built.values, built.value_bytes());
    view_ = view_.where_gene(used);
  }

  void normalise_and_log() {
    auto divisors = std::make_shared<Line>();
    for (Line& line : expected) {
      divisors->push_back(std::accumulate(line.begin(), line.end(), 0.0) / 100);
      for (double& value : line) value = value == 0 ? 0 : std::log2(1 + value / divisors->back());
    }
    view_ = view_.divide_by_cell(divisors).log1p(1 / std::log(2));
  }

  void keep_some(int every_gene) {
    auto cells = std::make_shared<Mask>(kCells);
    Mask genes(view_.genes()->column_of.size());
    Dense kept;
    for (int cell = 0; cell < kCells; ++cell) {
      if (cell % 4 == 1) continue;
      (*cells)[cell] = 1;
      kept.emplace_back();
      for (int i = 1; i < kUsedGenes; i += every_gene) {
        genes[view_.genes()->gene_of[i]] = 1;
        kept.back().push_back(expected[cell][i]);
      }
    }
    expected = kept;
    view_ = view_.with_cells(cells).where_gene(genes);
  }

  void standardise(bool without_background) {
    Line means, deviations;
    for (size_t i = 0; i < columns(); ++i) {
      means.push_back(0.3 + 0.01 * static_cast<double>(i));
      deviations.push_back(0.5 + 0.02 * static_cast<double>(i % 7));
    }
    for (Line& line : expected) {
      for (size_t i = 0; i < columns(); ++i) {
        const auto scaled = [&](double x) {
          return std::clamp((x - means[i]) / deviations[i], -1.5, 1.5);
        };
        line[i] = scaled(line[i]) - (without_background ? scaled(0) : 0);
      }
    }
    view_ = view_.subtract_gene(means).divide_by_gene(deviations).clip(-1.5, 1.5);
    if (without_background) view_ = view_.without_background().rest;
    REQUIRE(view_.is_sparse() == without_background);
  }

  void multiply_cells() {
    const auto factors = by_cell([](int cell) { return 1.5 + std::sin(cell); });
    change([&](double x, int cell, size_t) { return x * (*factors)[cell]; });
    view_ = view_.multiply_by_cell(factors);
    REQUIRE(view_.is_sparse());
  }

  // A few cells' keys are large enough for a later clip to reach their zeros.
  void regress_on_key(double phase) {
    const auto key =
        by_cell([&](int cell) { return (cell % 9 == 2 ? 20 : 0.05) * std::cos(cell + phase); });
    Line slopes;
    for (size_t i = 0; i < columns(); ++i) slopes.push_back(random_uniform(5, i) - phase);
    change([&](double x, int cell, size_t i) { return x - (*key)[cell] * slopes[i]; });
    view_ = view_.subtract_product(key, slopes);
    require_varied_zeros();
  }

  void regress_on_groups(int groups) {
    Line means;
    for (size_t i = 0; i < groups * columns(); ++i) means.push_back(random_uniform(6, i));
    change([&](double x, int cell, size_t i) { return x - means[cell % groups * columns() + i]; });
    view_ = view_.subtract_group(means, by_cell([&](int cell) { return cell % groups; }));
    require_varied_zeros();
  }

  void divide_and_clip(double most) {
    Line divisors;
    for (size_t i = 0; i < columns(); ++i) divisors.push_back(0.5 + random_uniform(8, i));
    change([&](double x, int, size_t i) { return std::clamp(x / divisors[i], -most, most); });
    view_ = view_.divide_by_gene(divisors).clip(-most, most);
  }

  // Cell 3 has no counts, and so no residuals.
  void take_pearson_residuals() {
    const auto totals = by_cell([](int cell) { return cell == 3 ? 0 : 400 + 10 * cell; });
    Line shares;
    for (size_t i = 0; i < columns(); ++i) shares.push_back(0.01 * random_uniform(9, i));
    change([&](double x, int cell, size_t i) {
      const double mean = (*totals)[cell] * shares[i];
      return cell == 3 ? 0 : (x - mean) / std::sqrt(mean + mean * mean / 20);
    });
    view_ = view_.pearson_residual(totals, shares, 20);
    require_varied_zeros();
  }

  void cap_by_group() {
    auto groups = std::make_shared<Line>();
    Line caps(2 * columns(), 3);
    std::fill_n(caps.begin(), columns(), 1.5);
    for (int cell = 0; cell < kCells; ++cell) {
      groups->push_back(cell % 2);
      for (double& value : expected[cell])
        value = std::expm1(0.5 * std::min(value, cell % 2 == 0 ? 1.5 : 3));
    }
    view_ = view_.cap_by_gene(caps, groups).expm1(0.5);
  }

  void mark_positive() {
    for (Line& line : expected) {
      for (double& value : line) value = value > 0 ? 1 : 0;
    }
    view_ = view_.positive();
  }

  void mark_large() {
    for (Line& line : expected) {
      for (double& value : line) value = value > 2 ? 1 : 0;
    }
    view_ = view_.exceeds_cell(std::make_shared<Line>(kCells, 8.0), 0.25).positive();
  }

  size_t columns() const { return expected[0].size(); }
  const View& view() const { return view_; }
  Rows rows() { return rows(view_); }
  Rows rows(const View& view) { return bound_.emplace(view, backend_).over(block, 0, row_of_); }

  std::unique_ptr<Lane> lane;
  Block block;
  Dense expected;

 private:
  static View::Numbers by_cell(const std::function<double(int)>& number) {
    auto numbers = std::make_shared<Line>();
    for (int cell = 0; cell < kCells; ++cell) numbers->push_back(number(cell));
    return numbers;
  }

  // Gives each expected value, with its cell and column, to `function`.
  void change(const std::function<double(double, int, size_t)>& function) {
    auto line = expected.begin();
    for (int cell = 0; cell < kCells; ++cell) {
      if ((*view_.cells())[cell] == 0) continue;
      for (size_t i = 0; i < columns(); ++i) (*line)[i] = function((*line)[i], cell, i);
      ++line;
    }
  }

  void require_varied_zeros() const {
    const View::Split split = view_.without_background();
    REQUIRE_FALSE(split.rest.is_sparse());
    REQUIRE(split.background == Line(columns()));
  }

  Backend& backend_;
  Buffer memory_;
  View view_;
  std::optional<BoundView> bound_;
  std::vector<uint32_t> row_of_;
};

void for_each_case(Backend& backend, const std::function<void(Case&)>& test) {
  const std::vector<std::pair<std::string, void (*)(Case&)>> views{
      {"counts", [](Case&) {}},
      {"three genes", [](Case& c) { c.keep_some(50); }},
      {"half of the genes", [](Case& c) { c.keep_some(2); }},
      {"detected", [](Case& c) { c.mark_positive(); }},
      {"detected in half", [](Case& c) { c.mark_positive(), c.keep_some(2); }},
      {"capped", [](Case& c) { c.cap_by_group(); }},
      {"marked", [](Case& c) { c.mark_large(); }},
      {"logged", [](Case& c) { c.normalise_and_log(), c.keep_some(2); }},
      {"scaled", [](Case& c) { c.normalise_and_log(), c.keep_some(2), c.standardise(false); }},
      {"scaled, made sparse", [](Case& c) { c.normalise_and_log(), c.standardise(true); }},
      {"weighted", [](Case& c) { c.standardise(true), c.multiply_cells(); }},
      {"regressed and clipped",
       [](Case& c) {
         c.normalise_and_log(), c.keep_some(2);
         c.regress_on_key(0), c.regress_on_key(1), c.divide_and_clip(3);
       }},
      {"regressed twice and scaled",
       [](Case& c) { c.regress_on_groups(3), c.regress_on_key(0.5), c.standardise(false); }},
      {"regressed after scale", [](Case& c) { c.standardise(false), c.regress_on_key(0.5); }},
      {"regressed on many groups", [](Case& c) { c.regress_on_groups(70); }},
      {"Pearson residuals", [](Case& c) { c.take_pearson_residuals(), c.divide_and_clip(8); }},
  };
  for (const Storage& storage : kStorages) {
    for (const auto& view : views) {
      INFO(std::string(storage.name), ", ", view.first);
      Case one(backend, storage);
      view.second(one);
      test(one);
    }
  }
}

template <typename Got>
void check_close(const Got& got, const Line& want, double tolerance = 1e-10) {
  REQUIRE(got.size() == want.size());
  size_t wrong = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    wrong += std::abs(got[i] - want[i]) <= tolerance * (1 + std::abs(want[i])) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

Line random_line(size_t size) {
  Line line(size);
  for (size_t i = 0; i < size; ++i) line[i] = random_uniform(7, i) - 0.5;
  return line;
}

Line times(const Line& row, const Line& v, size_t width) {
  Line product(width);
  for (size_t i = 0; i < row.size(); ++i) {
    for (size_t j = 0; j < width; ++j) product[j] += row[i] * v[i * width + j];
  }
  return product;
}

TEST_ON_BOTH_BACKENDS(cell_sums, "cell_sums totals and counts each row") {
  for_each_case(backend, [](Case& c) {
    Line got, want;
    for (const CellSum& sum : c.lane->cell_sums(c.rows()))
      got.insert(got.end(), {sum.total, 1.0 * sum.nonzero});
    for (const Line& line : c.expected) {
      want.push_back(std::accumulate(line.begin(), line.end(), 0.0));
      want.push_back(
          static_cast<double>(std::ssize(line) - std::count(line.begin(), line.end(), 0)));
    }
    check_close(got, want);
  });
}

TEST_ON_BOTH_BACKENDS(top_sums, "top_sums adds each row's largest entries") {
  for_each_case(backend, [](Case& c) {
    const std::vector<int32_t> tops{1, 5, 40, 1000};
    Line want;
    for (Line line : c.expected) {
      std::sort(line.rbegin(), line.rend());
      for (const int32_t top : tops) {
        want.push_back(std::accumulate(
            line.begin(), line.begin() + std::min<ptrdiff_t>(top, std::ssize(line)), 0.0));
      }
    }
    check_close(c.lane->top_sums(c.rows(), tops), want, 1e-7);
  });
}

TEST_ON_BOTH_BACKENDS(gene_sums, "gene_sums takes each statistic for each group") {
  for_each_case(backend, [&](Case& c) {
    std::vector<int32_t> group_of(kCells);
    for (int cell = 0; cell < kCells; ++cell) group_of[cell] = cell % 3;
    const Rows rows = c.rows();
    for (int choice = 1; choice < 8; ++choice) {
      const GeneStatistics wanted{(choice & 1) != 0, (choice & 2) != 0, (choice & 4) != 0};
      const bool grouped = choice != 2;
      const size_t per_group = wanted.count() * c.columns();
      Line want((grouped ? 3 : 1) * per_group);
      for (size_t slot = 0; slot < c.expected.size(); ++slot) {
        auto sum = want.begin() + (grouped ? per_group * group_of[rows.row_of[slot]] : 0);
        for (int power = 0; power < 3; ++power) {
          if ((choice >> power & 1) == 0) continue;
          for (const double value : c.expected[slot])
            *sum++ += value == 0 ? 0 : std::pow(value, power);
        }
      }
      ExactSums sums(backend, want.size());
      c.lane->gene_sums(rows, grouped ? group_of.data() : nullptr, wanted, sums.target());
      check_close(sums.reduce(), want);
    }
  });
}

TEST_ON_BOTH_BACKENDS(count_sums, "CountSums gives the sums of gene_sums as integers") {
  Case c(backend, kStorages[1]);
  c.keep_some(2);
  REQUIRE(CountSums::suit(c.rows()));
  const Grid grid(backend, *c.lane);
  std::vector<int32_t> group_of(kCells);
  for (int cell = 0; cell < kCells; ++cell) group_of[cell] = cell % 3;
  const auto groups_there = grid.upload(group_of);
  for (int choice = 1; choice < 8; ++choice) {
    const GeneStatistics wanted{(choice & 1) != 0, (choice & 2) != 0, (choice & 4) != 0};
    ExactSums sums(backend, 3 * c.columns() * wanted.count());
    c.lane->gene_sums(c.rows(), group_of.data(), wanted, sums.target());
    const Line want = sums.reduce();
    const auto got = grid.filled<int64_t>(want.size());
    const CountSums job{c.lane->resident(c.rows()), groups_there.data(), wanted, got.data()};
    grid.call(job);
    check_close(grid.download(got), want, 0);
    if (backend.has_device()) continue;
    grid.fill(got.data(), got.size());
    for (size_t index = 0; index < job.rows.slots * CountSums::kWays; ++index) job(index);
    check_close(grid.download(got), want, 0);  // as a GPU adds them
  }
}

TEST_ON_BOTH_BACKENDS(exports, "exports give a slice's values") {
  for_each_case(backend, [](Case& c) {
    const Rows rows = c.rows().slice(2, 30);
    Line dense, values, columns;
    for (size_t slot = 2; slot < 32; ++slot) {
      for (size_t i = 0; i < c.columns(); ++i) {
        dense.push_back(c.expected[slot][i]);
        if (dense.back() == 0) continue;
        values.push_back(dense.back());
        columns.push_back(static_cast<double>(i));
      }
    }
    check_close(c.lane->export_dense(rows), dense, 1e-6);
    check_close(c.lane->export_sparse(rows, DType::f32).values.as<float>(), values, 1e-6);
    const Lane::SparseRows sparse = c.lane->export_sparse(rows, DType::f64);
    check_close(sparse.values.as<double>(), values, 1e-13);
    check_close(sparse.columns, columns, 0);
  });
}

TEST_ON_BOTH_BACKENDS(gram, "gram is the upper triangle of A'A") {
  for_each_case(backend, [&](Case& c) {
    Line want;
    for (size_t i = 0; i < c.columns(); ++i) {
      for (size_t j = i; j < c.columns(); ++j) {
        want.push_back(0);
        for (const Line& line : c.expected) want.back() += line[i] * line[j];
      }
    }
    ExactSums sums(backend, want.size());
    c.lane->gram(c.rows(), sums.target());
    check_close(sums.reduce(), want);
  });
}

TEST_CASE("so is the gram of integer slices [cuda]" * doctest::skip(!testing::gpu_answers())) {
  Communicator alone;
  gram(*BackendChoice("cuda", alone).open(2, {.covariance = "integers"}));
}

TEST_ON_BOTH_BACKENDS(gram_times, "gram_times is A'(A V)") {
  for_each_case(backend, [&](Case& c) {
    constexpr int kWidth = 32;
    const Line v = random_line(c.columns() * kWidth);
    Line want(v.size());
    for (const Line& line : c.expected) {
      const Line y = times(line, v, kWidth);
      for (size_t i = 0; i < want.size(); ++i) want[i] += line[i / kWidth] * y[i % kWidth];
    }
    ExactSums sums(backend, want.size());
    c.lane->gram_times(c.rows(), backend.upload(v).as<double>(), kWidth, sums.target());
    check_close(sums.reduce(), want, 1e-9);
  });
}

TEST_ON_BOTH_BACKENDS(project, "project is A V plus a shift") {
  for_each_case(backend, [&](Case& c) {
    for (const int width : {3, 70}) {
      const Line v = random_line(c.columns() * width);
      const Line shift = random_line(width);
      Line want;
      for (const Line& line : c.expected) {
        const Line y = times(line, v, width);
        std::transform(y.begin(), y.end(), shift.begin(), std::back_inserter(want), std::plus());
      }
      check_close(c.lane->project(c.rows(), backend.upload(v).as<double>(), width,
                                  backend.upload(shift).as<double>()),
                  want, 1e-6);
    }
  });
}

TEST_ON_BOTH_BACKENDS(narrow, "a narrowed block is smaller and gives the same bits") {
  for_each_case(backend, [&](Case& c) {
    const auto results = [&] {
      const size_t triangle = triangle_offset(c.columns(), c.columns());
      ExactSums sums(backend, triangle);
      c.lane->gram(c.rows(), sums.target());
      Line all = sums.reduce();
      for (const CellSum& sum : c.lane->cell_sums(c.rows())) all.push_back(sum.total);
      return all;
    };
    const Line before = results();
    uint32_t shown = 0;
    for (const CellSum& sum : c.lane->cell_sums(c.rows(c.view().of_source(0))))
      shown += sum.nonzero;
    Buffer memory(backend.memory());
    c.block = c.lane->narrow(c.rows(c.view().of_source(0)), memory);
    CHECK(c.block.entries == shown);
    CHECK(results() == before);
  });
}

TEST_ON_BOTH_BACKENDS(order, "sums don't depend on which lane adds what when") {
  Case c(backend, kStorages[3]);
  c.normalise_and_log();
  const Rows rows = c.rows();
  const auto summed = [&](int threads, bool backwards) {
    ExactSums sums(backend, 2 * c.columns());
    parallel_for(15, threads, [&](size_t piece, int) {
      backend.make_lane()->gene_sums(rows.slice(5 * (backwards ? 14 - piece : piece), 5), nullptr,
                                     {.sum = true, .squares = true}, sums.target());
    });
    return sums.reduce();
  };
  CHECK(summed(1, false) == summed(4, true));
}

TEST_ON_BOTH_BACKENDS(zero_residuals, "ZeroResiduals sums what a view makes of zeros") {
  const Grid grid(backend, 2);
  const std::vector<TotalCount> totals{{0, 2}, {10, 1}, {700, 3}, {50'000, 4}};
  Line shares, got, want;
  for (int i = 0; i < 150; ++i) shares.push_back(i * i * 1e-6);
  const auto totals_there = grid.upload(totals);
  const auto shares_there = grid.upload(shares);
  const auto out = grid.array<ResidualSums>(shares.size());
  grid.call(ZeroResiduals{totals_there.data(), totals.size(), shares_there.data(), shares.size(),
                          0.01, 6, out.data()});
  for (const ResidualSums& sums : grid.download(out))
    got.insert(got.end(), {sums.sum, sums.squares});
  for (const double& share : shares) {
    ResidualSums sums;
    for (const TotalCount& some : totals) {
      const ElementOp op{.factor = 0.01, .by_cell = &some.total, .by_gene = &share};
      const double residual = std::max(-6.0, apply(OpKind::pearson_residual, op, 0, 0, 0));
      sums.sum += some.cells * residual;
      sums.squares += some.cells * residual * residual;
    }
    want.insert(want.end(), {sums.sum, sums.squares});
  }
  check_close(got, want);
}

TEST_ON_BOTH_BACKENDS(overflow, "sums that are too large are an error") {
  Case c(backend, kStorages[0]);
  ExactSums sums(backend, c.columns());
  c.lane->gene_sums(c.rows(c.view().expm1(1)), nullptr, {.squares = true}, sums.target());
  CHECK_THROWS_AS(sums.reduce(), UserError);
}

}  // namespace
}  // namespace scpipe
