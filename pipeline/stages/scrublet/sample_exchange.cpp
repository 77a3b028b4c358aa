#include "pipeline/stages/scrublet/sample_exchange.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/log.hpp"
#include "core/progress.hpp"
#include "core/wire.hpp"

namespace scpipe::scrublet {
namespace {

// The cells that one block has of one sample.
struct SamplePart {
  int32_t member = 0;
  std::vector<int64_t> cells;  // among the sender's
  std::vector<double> totals;
  std::vector<uint32_t> lengths;
  std::vector<int32_t> genes;
  std::vector<float> counts;

  static auto wired(auto& self) {
    return std::tie(self.member, self.cells, self.totals, self.lengths, self.genes, self.counts);
  }
};

struct Score {
  int64_t cell;
  double value;
};

// Collective. Element r of the argument goes to rank r; element r of the result came from it.
template <typename T>
std::vector<std::vector<T>> exchange(std::vector<std::vector<T>> lists, Communicator& ranks) {
  std::vector<Bytes> messages(ranks.size());
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (rank != ranks.rank()) messages[rank] = to_bytes(std::exchange(lists[rank], {}));
  }
  messages = ranks.all_to_all(std::move(messages));
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (rank == ranks.rank()) continue;
    lists[rank] = from_bytes<std::vector<T>>(std::exchange(messages[rank], {}));
  }
  return lists;
}

// The most that a rank holds of a sample on its way: the parts, their messages, and its tables.
Memory memory_to_send(const Sample& sample, const Analysis& analysis) {
  const int64_t table = analysis.all_genes() * static_cast<int64_t>(sizeof(double));
  const int64_t parts = 8 * sample.entries + 52 * sample.cells;
  return {.host = parts * (analysis.ranks.size() == 1 ? 1 : 2) + 3 * table, .device = table};
}

// The largest first, each to the rank that has least.
std::vector<int> owners_of(std::span<const Sample> members, int ranks) {
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return members[i].cells; });
  std::vector<int64_t> loads(ranks);
  std::vector<int> owners(members.size());
  for (const size_t member : order) {
    owners[member] = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[owners[member]] += members[member].cells;
  }
  return owners;
}

// For each block, the parts of the members that it has cells of.
std::vector<std::map<int32_t, SamplePart>> pack(Analysis& analysis, const Samples& samples,
                                                std::span<const Sample> members) {
  const size_t columns = samples.counts.columns();
  std::vector<std::vector<int32_t>> genes;
  std::vector<int32_t> number_of(members.size() * columns);
  for (const Sample& sample : members) {
    int32_t number = 0;
    for (const int32_t column : sample.genes) number_of[genes.size() * columns + column] = number++;
    genes.push_back(sample.genes);
  }
  const Samples::Wave wave(samples, members);
  const BoundView view(wave.within(genes), analysis.backend);

  std::vector<std::map<int32_t, SamplePart>> by_block(analysis.store.blocks().size());
  analysis.store.for_each_block(Pass::of(samples.counts), [&](Visit& visit) {
    const Rows rows = visit.rows(view);
    std::vector<uint32_t> lengths;
    for (const CellSum& sum : visit.lane().cell_sums(rows)) lengths.push_back(sum.nonzero);
    const Lane::SparseRows sparse = visit.lane().export_sparse(rows, DType::f32);
    for (size_t slot = 0, first = 0; slot < lengths.size(); first += lengths[slot++]) {
      const int64_t cell = visit.cell(slot);
      if (std::isnan(samples.totals[cell])) continue;
      const int32_t member = wave.member_of[cell];
      SamplePart& part = by_block[visit.index()][member];
      part.member = member;
      part.cells.push_back(cell);
      part.totals.push_back(samples.totals[cell]);
      part.lengths.push_back(lengths[slot]);
      for (size_t entry = first; entry < first + lengths[slot]; ++entry) {
        part.genes.push_back(number_of[member * columns + sparse.columns[entry]]);
        part.counts.push_back(sparse.values.as<float>()[entry]);
      }
    }
    for (auto& [member, part] : by_block[visit.index()]) {
      part.genes.shrink_to_fit();
      part.counts.shrink_to_fit();
    }
  });
  return by_block;
}

// Scores one member from the parts that each rank sent, and adds to the replies.
void score_member(const Sample& sample, int32_t member,
                  const std::vector<std::vector<SamplePart>>& received, const Work& work,
                  std::vector<std::vector<Score>>& replies) {
  std::vector<Cell> cells;
  std::vector<std::pair<size_t, int64_t>> senders;
  for (size_t rank = 0; rank < received.size(); ++rank) {
    for (const SamplePart& part : received[rank]) {
      if (part.member != member) continue;
      for (size_t i = 0, first = 0; i < part.cells.size(); first += part.lengths[i++]) {
        cells.push_back({std::span(part.genes).subspan(first, part.lengths[i]),
                         std::span(part.counts).subspan(first, part.lengths[i]), part.totals[i]});
        senders.emplace_back(rank, part.cells[i]);
      }
    }
  }
  const std::vector<double> scores = work.score(sample, cells);
  for (size_t i = 0; i < scores.size(); ++i) {
    replies[senders[i].first].push_back({senders[i].second, scores[i]});
  }
}

// Collective. How many of the first of `rest` fit at once, at least one, and what sending them
// takes.
std::pair<size_t, Memory> next_wave(Analysis& analysis, std::span<const Sample> rest,
                                    const Work& work) {
  std::vector<Memory> sending{{}};
  Memory scoring;
  for (const Sample& sample : rest) {
    const Memory sent = sending.back() + memory_to_send(sample, analysis);
    scoring = scoring.at_least(work.memory(sample));
    if (analysis.store.how_many_fit(sent + scoring) < 1 && sending.size() > 1) break;
    sending.push_back(sent);
  }
  const auto count = static_cast<size_t>(analysis.ranks.min(std::ssize(sending) - 1));
  return {count, sending[count]};
}

}  // namespace

std::vector<double> score_on_ranks(Analysis& analysis, const Samples& samples,
                                   std::span<const Sample> chosen, const Work& work) {
  Communicator& ranks = analysis.ranks;
  std::vector<double> scores(analysis.local_cells(), NAN);
  Progress progress("scrublet", std::ssize(chosen), "samples");
  while (!chosen.empty()) {
    const auto [count, memory] = next_wave(analysis, chosen, work);
    const auto room = analysis.store.reserve(memory, "scrublet's copy of a sample");
    const std::span<const Sample> members = chosen.first(count);
    chosen = chosen.subspan(count);
    log::debug("scrublet: sending {} samples, with {} to come", count, chosen.size());

    const std::vector<int> owners = owners_of(members, ranks.size());
    std::vector<std::vector<SamplePart>> parts(ranks.size());
    for (auto& of_block : pack(analysis, samples, members)) {
      for (auto& [member, part] : of_block) parts[owners[member]].push_back(std::move(part));
    }
    parts = exchange(std::move(parts), ranks);

    std::vector<std::vector<Score>> replies(ranks.size());
    for (size_t member = 0; member < count; ++member) {
      if (owners[member] == ranks.rank()) {
        score_member(members[member], static_cast<int32_t>(member), parts, work, replies);
      }
      progress.advance();
    }
    for (const std::vector<Score>& reply : exchange(std::move(replies), ranks)) {
      for (const Score& score : reply) scores[score.cell] = score.value;
    }
  }
  return scores;
}

}  // namespace scpipe::scrublet
