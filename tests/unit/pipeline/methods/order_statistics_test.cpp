#include "pipeline/methods/order_statistics.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "tests/unit/thread_ranks.hpp"

namespace scpipe {

TEST_CASE("each group's median is that of its sorted values, on any number of ranks") {
  // The number of groups sets how many bits a round takes.
  for (const int32_t groups : {1, 7, 700}) {
    constexpr size_t kValues = 2001;
    std::vector<double> values;
    std::vector<int32_t> group_of;
    std::vector<std::vector<double>> members(groups);
    for (size_t i = 0; i < kValues; ++i) {
      const auto whole = static_cast<double>(random_bits(1, i) % 9) - 4;  // so that many tie
      const std::vector<double> kinds{whole, whole, std::nextafter(whole, 9), whole * 1e300, NAN};
      values.push_back(kinds[random_bits(2, i) % kinds.size()]);
      group_of.push_back(static_cast<int32_t>(random_bits(3, i) % groups));
      if (!std::isnan(values[i])) members[group_of[i]].push_back(values[i]);
    }
    for (const int size : {1, 3}) {
      std::vector<std::vector<double>> found(size);
      ThreadRank::run(size, [&](Communicator& ranks) {
        const size_t first = kValues * ranks.rank() / size;
        const size_t count = kValues * (ranks.rank() + 1) / size - first;
        found[ranks.rank()] =
            group_medians(std::span(values).subspan(first, count),
                          std::span(group_of).subspan(first, count), groups, ranks);
      });
      int wrong = 0;
      for (int32_t group = 0; group < groups; ++group) {
        std::vector<double>& sorted = members[group];
        std::sort(sorted.begin(), sorted.end());
        const double median = found.back()[group];
        if (sorted.empty() ? !std::isnan(median) : median != median_of_sorted(sorted)) ++wrong;
      }
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("there is no median of no values") {
  Communicator alone;
  CHECK(!global_median({}, alone));
  CHECK(global_median(std::vector{30.0, 10.0}, alone) == 20);
}

}  // namespace scpipe
