#include "app/simulate/sequencer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/random.hpp"

namespace scpipe::simulate {

Sequencer::Sequencer(const Model& model)
    : model_(&model),
      seen_(divide_up<int64_t>(model.shape().genes, 64)),
      molecules_(model.shape().genes) {}

// Returns the number of genes seen.
template <bool kCounting>
uint32_t Sequencer::draw(int64_t cell) {
  uint64_t* seen = seen_.data();
  uint32_t* molecules = molecules_.data();
  for (const Model::Portion portion : model_->portions(cell)) {
    const AliasTable::View source = portion.source->view();
    for (int64_t i = 0; i < portion.draws; ++i) {
      const uint64_t bits = random_bits(portion.key, i);
      const uint32_t gene = source.draw(bits);
      seen[gene / 64] |= uint64_t{1} << gene % 64;
      // One draw in eight is a burst of two, which makes counts vary more than Poisson ones.
      if constexpr (kCounting) molecules[gene] += bits % 8 == 0 ? 2 : 1;
    }
  }
  uint32_t genes = 0;
  for (const uint64_t word : seen_) genes += std::popcount(word);
  return genes;
}

uint32_t Sequencer::entries(int64_t cell) {
  const uint32_t genes = draw<false>(cell);
  std::fill(seen_.begin(), seen_.end(), 0);
  return genes;
}

void Sequencer::count(Range cells, SparseArray& counts) {
  counts.columns = model_->shape().genes;
  counts.offsets.assign(1, 0);
  counts.values.type = DType::f32;
  const auto resize = [&](size_t entries) {
    counts.indices.resize(entries);
    counts.values.bytes.resize(entries * sizeof(float));
  };
  for (int64_t cell = cells.begin; cell < cells.end; ++cell) {
    const int64_t first = counts.offsets.back();
    const size_t end = counts.offsets.emplace_back(first + draw<true>(cell));
    if (end > counts.indices.size()) resize(end);
    int32_t* genes = counts.indices.data() + first;
    float* values = counts.values.as<float>().data() + first;
    for (size_t word = 0; word < seen_.size(); ++word) {
      for (uint64_t left = std::exchange(seen_[word], 0); left != 0; left &= left - 1) {
        const size_t gene = word * 64 + std::countr_zero(left);
        *genes++ = static_cast<int32_t>(gene);
        *values++ = static_cast<float>(std::exchange(molecules_[gene], 0));
      }
    }
  }
  resize(counts.offsets.back());
  counts.values.shape = {counts.offsets.back()};
}

}  // namespace scpipe::simulate
