#include "app/doctor/network.hpp"

#include <algorithm>
#include <cmath>

#include "core/stopwatch.hpp"

namespace scpipe::doctor {
namespace {

constexpr int64_t kWords = 1 << 20;
constexpr int kRounds = 3;  // the first also pays for connecting

// Differs by position, so that a shifted or repeated piece shows.
int64_t word_at(int64_t position, int64_t factor) {
  return (position * 7919 + 1) * factor;
}

std::vector<int64_t> pattern(int64_t factor) {
  std::vector<int64_t> words(kWords);
  for (int64_t i = 0; i < kWords; ++i) words[i] = word_at(i, factor);
  return words;
}

int64_t count_wrong(std::span<const std::byte> bytes, int64_t factor) {
  if (bytes.size() != kWords * sizeof(int64_t)) return kWords;
  int64_t wrong = 0;
  for (int64_t i = 0; i < kWords; ++i) {
    int64_t word = 0;
    std::memcpy(&word, &bytes[i * sizeof(word)], sizeof(word));
    wrong += word != word_at(i, factor) ? 1 : 0;
  }
  return wrong;
}

Transfer agree(std::string what, double seconds, int64_t wrong, Communicator& ranks) {
  const std::vector<double> all = ranks.all_gather(std::vector{seconds});
  const auto slowest = std::max_element(all.begin(), all.end());
  constexpr int64_t kBytes = kWords * sizeof(int64_t);
  return {std::move(what), kBytes, kBytes / std::max(*slowest, 1e-9),
          static_cast<int>(slowest - all.begin()), ranks.sum(wrong)};
}

}  // namespace

Transfer test_all_reduce(Backend& backend, Communicator& ranks) {
  const std::vector<int64_t> mine = pattern(ranks.rank() + 1);
  const int64_t all_factors = int64_t{ranks.size()} * (ranks.size() + 1) / 2;
  double seconds = HUGE_VAL;
  int64_t wrong = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Buffer words = backend.upload(mine);
    ranks.barrier();
    const Stopwatch stopwatch;
    backend.all_reduce(words.as<int64_t>(), kWords, Communicator::Reduction::sum);
    seconds = std::min(seconds, stopwatch.seconds());
    const std::vector<int64_t> sums = backend.download(words.as<int64_t>(), kWords);
    wrong += count_wrong(std::as_bytes(std::span(sums)), all_factors);
  }
  return agree(backend.has_device() ? "all-reduce on the GPUs" : "all-reduce", seconds, wrong,
               ranks);
}

Transfer test_send_and_receive(Communicator& ranks) {
  const int next = (ranks.rank() + 1) % ranks.size();
  const int previous = (ranks.rank() + ranks.size() - 1) % ranks.size();
  const std::vector<int64_t> mine = pattern(ranks.rank() + 1);
  double seconds = HUGE_VAL;
  int64_t wrong = 0;
  const auto ask = [&] {
    const Stopwatch stopwatch;
    ranks.send(next, std::as_bytes(std::span(mine)));
    const Bytes echo = ranks.receive(next);
    seconds = std::min(seconds, stopwatch.seconds() / 2);
    wrong += count_wrong(echo, ranks.rank() + 1);
  };
  const auto answer = [&] {
    const Bytes message = ranks.receive(previous);
    ranks.send(previous, message);
    wrong += count_wrong(message, previous + 1);
  };
  // Neighbours take turns. In a ring of odd length, the last link needs a turn of its own.
  const auto turn_of = [&](int rank) {
    return rank % 2 == 0 && rank + 1 == ranks.size() ? 2 : rank % 2;
  };
  for (int step = 0; step < 3 * kRounds; ++step) {
    ranks.barrier();
    if (turn_of(ranks.rank()) == step % 3) ask();
    if (turn_of(previous) == step % 3) answer();
  }
  return agree("send and receive", seconds, wrong, ranks);
}

}  // namespace scpipe::doctor
