#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/value_kind.hpp"

namespace scpipe {

// The stages that change a matrix's values, in their usual order.
enum class Transform : uint8_t { normalize_total, log1p, regress_out, scale, none };

class Transforms {
 public:
  static Transforms named(const std::vector<std::string>& names);
  // Those that values of this kind have been through, at least.
  static Transforms behind(ValueKind kind);

  void add(Transform transform) { bits_ |= bit(transform); }
  void add(Transforms more) { bits_ |= more.bits_; }
  bool has(Transform transform) const { return (bits_ & bit(transform)) != 0; }
  bool empty() const { return bits_ == 0; }
  Transforms before(Transform transform) const { return Transforms(bits_ & (bit(transform) - 1)); }
  // Those that values of this kind have yet to go through.
  Transforms beyond(ValueKind kind) const;

  std::vector<std::string> names() const;
  // "log1p and scale".
  std::string text() const;

  Transforms() = default;

 private:
  explicit Transforms(unsigned bits) : bits_(bits) {}
  static unsigned bit(Transform transform) { return 1U << static_cast<unsigned>(transform); }

  unsigned bits_ = 0;
};

// What a matrix holds.
struct Content {
  ValueKind kind = ValueKind::counts;
  double log_of_base = 1;  // the natural logarithm of the base that was taken, if any was
  bool is_whole = false;
  bool is_guess = false;     // nothing but the values' size speaks for the kind
  bool is_declared = false;  // by input.values
  // It has a chosen few of the genes, so it doesn't stand for the whole cell.
  bool is_subset = false;
  // Equal in shards that were processed alike: the cells' total, or a digest of the scaling. 0 if
  // it isn't known.
  double level = 0;
  bool is_level_rough = false;
  bool is_uneven = false;  // logged, but never normalised
  // The stages of the analysis that wrote the file.
  Transforms analysed;

  bool is_scaled() const { return kind == ValueKind::scaled || kind == ValueKind::centred; }
  // Those of them that these values haven't been through.
  Transforms lacks() const { return analysed.beyond(kind); }
  // "logged values (base 2)".
  std::string text() const;
};

}  // namespace scpipe
