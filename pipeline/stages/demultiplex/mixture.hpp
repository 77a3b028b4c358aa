#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

// A droplet has no tag, one or two. Each tag's count is negative binomial, around its background or
// its signal, and both grow with how much the droplet binds of any tag. A few backgrounds are far
// higher, as beside debris.
namespace scpipe::hashtags {

struct Tag {
  double background = 1, signal = 10;           // mean counts; the signal comes on top
  double background_size = 5, signal_size = 3;  // of the negative binomials
  double share = 0;                             // of the tagged cells; 0 if no cell has it
};

struct Mixture {
  std::vector<Tag> tags;
  std::array<double, 3> droplets{0.03, 0.87, 0.1};  // the shares with no tag, one and two
  // How the logarithms of background and signal grow with a deviation of stickiness.
  double background_slope = 0.4, signal_slope = 0.2;

  // By expectation-maximisation. `counts` has a row of `width` for each cell.
  static Mixture fit(std::span<const float> counts, size_t width, int threads);

  static auto wired(auto& self) {
    return std::tie(self.tags, self.droplets, self.background_slope, self.signal_slope);
  }
};

// Gives the posterior of one cell after another, on one thread.
class Posterior {
 public:
  static constexpr int kLevels = 9;  // of stickiness
  static constexpr int32_t kNegative = -1, kDoublet = -2;

  explicit Posterior(const Mixture& mixture);

  // Returns the log-likelihood, but for a constant.
  double look_at(std::span<const float> counts);

  struct Call {
    int32_t tag = kNegative;
    double probability = 0;
  };
  Call call() const;

  double negative = 0, doublet = 0;
  std::vector<double> alone, paired;  // for each tag
  // For each tag, and in it each level: that the count is signal, and that it is ordinary
  // background.
  std::vector<double> as_signal, as_background;

 private:
  // The three distributions of a tag's count at each level, as a + b * count.
  struct Line {
    double at_zero = 0, slope = 0;
  };
  struct Terms {
    double odds, log_of_background, ordinary;
  };
  const Terms* terms_of(size_t tag, float count);

  const Mixture& mixture_;
  size_t width_;
  double distinct_pairs_ = 1;
  std::vector<std::array<Line, 3>> lines_;
  // By tag and count, for the small counts that most are.
  std::vector<std::vector<std::array<Terms, kLevels>>> known_;
  std::vector<std::array<Terms, kLevels>> spare_;
  std::vector<const Terms*> terms_;
  std::vector<double> others_;
};

}  // namespace scpipe::hashtags
