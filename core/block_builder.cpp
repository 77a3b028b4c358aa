#include "core/block_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "core/range.hpp"
#include "core/simd.hpp"

namespace scpipe {
namespace {

constexpr int64_t kLargestU16 = std::numeric_limits<uint16_t>::max();

// Narrows the genes, and says whether they ascend within [0, limit).
template <typename From, typename To>
bool narrow_genes(const From* __restrict from, To* __restrict to, size_t size, int64_t limit) {
  uint32_t disorder = 0;
  // NOLINTBEGIN(bugprone-signed-char-misuse): int8 genes are numbers, and a negative one fails
  to[0] = static_cast<To>(from[0]);
  for (size_t i = 1; i < size; ++i) {
    disorder |= from[i] <= from[i - 1];
    to[i] = static_cast<To>(from[i]);
  }
  // NOLINTEND(bugprone-signed-char-misuse)
  return disorder == 0 && static_cast<int64_t>(from[0]) >= 0 &&
         static_cast<uint64_t>(from[size - 1]) < static_cast<uint64_t>(limit);
}

// Narrows the values, and returns the largest, or 0 unless all are whole and in [1, 65535].
template <typename From>
int32_t narrow_counts(const From* __restrict from, uint16_t* __restrict to, size_t size) {
  uint32_t inexact = 0;
  int32_t largest = 0;
  for (size_t i = 0; i < size; ++i) {
    int32_t count = 0;
    if constexpr (std::is_floating_point_v<From>) {
      // Adding 2^mantissa leaves a small whole number in the low bits, and is defined for NaN too.
      using Bits = std::conditional_t<sizeof(From) == 4, uint32_t, uint64_t>;
      constexpr auto kShift = static_cast<From>(Bits{1} << (std::numeric_limits<From>::digits - 1));
      count = static_cast<int32_t>(std::bit_cast<Bits>(from[i] + kShift) & 0xFFFF);
      inexact |= static_cast<From>(count) != from[i];
    } else {
      count = static_cast<uint16_t>(from[i]);
      inexact |= static_cast<int64_t>(from[i]) != count;
    }
    inexact |= count == 0;
    largest = std::max(largest, count);
    to[i] = static_cast<uint16_t>(count);
  }
  return inexact == 0 ? largest : 0;
}

// Gives the genes their new numbers, and drops the counts of those that have none. Returns how many
// are left, or nothing unless the genes are in range and then ascend.
template <typename From>
std::optional<size_t> move_genes(std::span<const From> from, std::span<const int32_t> map,
                                 uint16_t* to, uint16_t* counts) {
  size_t kept = 0;
  int32_t last = -1;
  for (size_t i = 0; i < from.size(); ++i) {
    if (static_cast<uint64_t>(from[i]) >= map.size()) return std::nullopt;
    const int32_t gene = map[static_cast<size_t>(from[i])];
    if (gene < 0) continue;
    if (gene <= std::exchange(last, gene)) return std::nullopt;
    to[kept] = static_cast<uint16_t>(gene);
    counts[kept++] = counts[i];
  }
  return kept;
}

SCPIPE_VECTORISED bool pack_genes(TypedSpan from, void* to, DType type, int64_t limit) {
  return with_type(from.type, [&](auto zero) {
    const auto* genes = static_cast<const decltype(zero)*>(from.data);
    if constexpr (std::is_floating_point_v<decltype(zero)>) {
      return false;
    } else if (type == DType::u16) {
      return narrow_genes(genes, static_cast<uint16_t*>(to), from.size, limit);
    } else {
      return narrow_genes(genes, static_cast<uint32_t*>(to), from.size, limit);
    }
  });
}

SCPIPE_VECTORISED int32_t pack_counts(TypedSpan from, uint16_t* to) {
  return with_type(from.type, [&](auto zero) {
    return narrow_counts(static_cast<const decltype(zero)*>(from.data), to, from.size);
  });
}

// Writes `from` as `type`, from element `first` of `to` on.
template <typename From>
void store(std::span<const From> from, DType type, std::byte* to, size_t first) {
  with_type(type, [&](auto zero) {
    using To = decltype(zero);
    std::transform(from.begin(), from.end(), reinterpret_cast<To*>(to) + first,
                   [](From value) { return static_cast<To>(value); });
  });
}

}  // namespace

BlockBuilder::BlockBuilder(std::pmr::memory_resource* memory)
    : offsets_(host_memory()), genes_(memory), values_(memory) {}

void BlockBuilder::begin(const Shape& shape) {
  shape_ = shape;
  traits_ = {};
  block_ = {.gene_type = shape.genes <= kLargestU16 + 1 ? DType::u16 : DType::u32};
  offsets_.room_for<uint32_t>(shape.rows + 1)[0] = 0;
  reserve(shape.expected_entries);
}

void BlockBuilder::reserve(size_t more_entries) {
  const size_t entries = block_.entries + more_entries;
  if (entries > std::numeric_limits<int32_t>::max()) {
    throw BadRow(block_.rows, "it and its neighbours hold more than 2^31 values");
  }
  genes_.grow(entries * size_of(block_.gene_type), block_.gene_bytes());
  values_.grow(entries * size_of(block_.value_type), block_.value_bytes());
}

void BlockBuilder::add_empty_row() {
  if (block_.rows >= shape_.rows) throw std::logic_error("a reader gave a block too many rows");
  offsets_.as<uint32_t>()[++block_.rows] = block_.entries;
}

bool BlockBuilder::bypassed(const TypedSpan* genes, TypedSpan values) const {
  if (shape_.bypass != nullptr) (*shape_.bypass)(block_.rows, genes, values);
  return shape_.bypass != nullptr;
}

void BlockBuilder::add_row(TypedSpan genes, TypedSpan values) {
  if (genes.size != values.size) {
    throw BadRow(block_.rows,
                 fmt::format("it has {} genes and {} values", genes.size, values.size));
  }
  if (genes.size > 0 && wants(block_.rows) && !bypassed(&genes, values) &&
      !add_clean_counts(genes, values)) {
    with_type(genes.type, [&](auto zero) {
      loose_genes_.resize(genes.size);
      const auto from = genes.as<decltype(zero)>();
      std::transform(from.begin(), from.end(), loose_genes_.begin(), [](auto gene) {
        if constexpr (std::is_floating_point_v<decltype(gene)>) {
          if (!(std::abs(gene) < 1e18) || gene != std::floor(gene)) return int64_t{-1};
        }
        return static_cast<int64_t>(gene);
      });
    });
    with_type(values.type, [&](auto zero) {
      const auto from = values.as<decltype(zero)>();
      loose_values_.assign(from.begin(), from.end());
    });
    add_loose_entries();
  }
  add_empty_row();
}

void BlockBuilder::add_dense_row(TypedSpan values) {
  if (wants(block_.rows) && !bypassed(nullptr, values)) {
    loose_genes_.clear();
    loose_values_.clear();
    with_type(values.type, [&](auto zero) {
      const auto from = values.as<decltype(zero)>();
      for (size_t gene = 0; gene < from.size(); ++gene) {
        if (from[gene] == zero) continue;
        loose_genes_.push_back(static_cast<int64_t>(gene));
        loose_values_.push_back(static_cast<double>(from[gene]));
      }
    });
    add_loose_entries();
  }
  add_empty_row();
}

// The common case in two vectorised loops: sorted genes and small whole counts.
bool BlockBuilder::add_clean_counts(TypedSpan genes, TypedSpan values) {
  if (block_.value_type != DType::u16) return false;
  reserve(genes.size);
  void* packed = genes_.data() + block_.gene_bytes();
  uint16_t* counts = values_.as<uint16_t>() + block_.entries;
  const int32_t largest = pack_counts(values, counts);
  if (largest == 0) return false;
  std::optional<size_t> kept;
  if (shape_.gene_map.empty()) {
    if (pack_genes(genes, packed, block_.gene_type, shape_.source_genes)) kept = genes.size;
  } else if (block_.gene_type == DType::u16) {
    with_type(genes.type, [&](auto zero) {
      if constexpr (!std::is_floating_point_v<decltype(zero)> && sizeof(zero) > 1) {
        kept = move_genes(genes.as<decltype(zero)>(), shape_.gene_map,
                          static_cast<uint16_t*>(packed), counts);
      }
    });
  }
  if (!kept) return false;
  traits_.largest = std::max<double>(traits_.largest, largest);
  block_.entries += *kept;
  return true;
}

void BlockBuilder::add_loose_entries() {
  size_t size = 0;
  bool ascending = true;
  for (size_t i = 0; i < loose_genes_.size(); ++i) {
    int64_t gene = loose_genes_[i];
    const double value = loose_values_[i];
    if (gene < 0 || gene >= shape_.source_genes) {
      throw BadRow(block_.rows, fmt::format("gene index {} is outside the matrix's {} genes", gene,
                                            shape_.source_genes));
    }
    if (!std::isfinite(value)) {
      throw BadRow(block_.rows, fmt::format("the value at gene index {} is {}", gene,
                                            std::isnan(value) ? "NaN" : "infinite"));
    }
    if (!shape_.gene_map.empty()) gene = shape_.gene_map[gene];
    if (gene < 0 || value == 0) continue;
    ascending = ascending && (size == 0 || gene > loose_genes_[size - 1]);
    loose_genes_[size] = gene;
    loose_values_[size++] = value;
  }
  loose_genes_.resize(size);
  loose_values_.resize(size);
  if (!ascending) sort_loose_entries();

  bool needs_double = false;
  for (const double value : loose_values_) {
    const double magnitude = std::abs(value);
    traits_.negative |= value < 0;
    traits_.fractional |= magnitude < 0x1p52 && (magnitude + 0x1p52) - 0x1p52 != magnitude;
    traits_.largest = std::max(traits_.largest, magnitude);
    needs_double |= magnitude > 1e38 || static_cast<float>(value) != value;
  }
  if (needs_double) widen_values(DType::f64);
  if (traits_.negative || traits_.fractional || traits_.largest > kLargestU16) {
    widen_values(DType::f32);
  }

  reserve(loose_genes_.size());
  store<int64_t>(loose_genes_, block_.gene_type, genes_.data(), block_.entries);
  store<double>(loose_values_, block_.value_type, values_.data(), block_.entries);
  block_.entries += loose_genes_.size();
}

void BlockBuilder::sort_loose_entries() {
  sums_.resize(shape_.genes);
  seen_.resize(divide_up<int64_t>(shape_.genes, 64));
  for (size_t i = 0; i < loose_genes_.size(); ++i) {
    const int64_t gene = loose_genes_[i];
    sums_[gene] += loose_values_[i];
    seen_[gene / 64] |= uint64_t{1} << (gene % 64);
  }
  loose_genes_.clear();
  loose_values_.clear();
  for (size_t word = 0; word < seen_.size(); ++word) {
    for (uint64_t bits = std::exchange(seen_[word], 0); bits != 0; bits &= bits - 1) {
      const auto gene = static_cast<int64_t>(word * 64 + std::countr_zero(bits));
      const double sum = std::exchange(sums_[gene], 0);
      if (sum == 0) continue;
      loose_genes_.push_back(gene);
      loose_values_.push_back(sum);
    }
  }
}

void BlockBuilder::widen_values(DType type) {
  if (size_of(type) <= size_of(block_.value_type)) return;
  const std::vector<std::byte> narrow(values_.data(), values_.data() + block_.value_bytes());
  const TypedSpan from{narrow.data(), block_.entries, block_.value_type};
  block_.value_type = type;
  values_.grow(std::max<size_t>(block_.entries, shape_.expected_entries) * size_of(type), 0);
  with_type(from.type,
            [&](auto zero) { store(from.as<decltype(zero)>(), type, values_.data(), 0); });
}

Block BlockBuilder::finish() {
  if (block_.rows != shape_.rows) throw std::logic_error("a reader gave a block too few rows");
  block_.offsets = offsets_.as<uint32_t>();
  block_.genes = genes_.data();
  block_.values = values_.data();
  return block_;
}

}  // namespace scpipe
