#include "pipeline/config/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>

#include "core/error.hpp"

namespace scpipe {
namespace {

constexpr size_t kMostExpressionBytes = 30'000;
constexpr uint32_t kMostSteps = 1'000'000;  // in one search
constexpr uint32_t kMostHeapKibibytes = 16'384;

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

PCRE2_SPTR units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

int search(const pcre2_code* code, std::string_view text, pcre2_match_context* limits) {
  thread_local const std::shared_ptr<pcre2_match_data> scratch(pcre2_match_data_create(1, nullptr),
                                                               pcre2_match_data_free);
  if (!scratch) throw std::bad_alloc();
  return pcre2_match(code, units(text), text.size(), 0, 0, scratch.get(), limits);
}

}  // namespace

struct Pattern::Compiled {
  std::shared_ptr<pcre2_code> code;
  std::shared_ptr<pcre2_match_context> limits;
};

Pattern::Pattern(const std::string& expression) : expression_(expression) {
  if (expression.size() > kMostExpressionBytes) {
    throw UserError("a regular expression may have {} bytes, and this one has {}",
                    kMostExpressionBytes, expression.size());
  }
  // Names from files need not be valid UTF-8; their bad bytes then match nothing.
  constexpr uint32_t kFlags =
      PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE offset = 0;
  auto compiled = std::make_shared<Compiled>();
  compiled->code.reset(
      pcre2_compile(units(expression), expression.size(), kFlags, &error, &offset, nullptr),
      pcre2_code_free);
  if (!compiled->code) {
    throw UserError("'{}' is not a valid regular expression: {} at position {}", expression,
                    error_text(error), offset);
  }
  compiled->limits.reset(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!compiled->limits) throw std::bad_alloc();
  pcre2_set_match_limit(compiled->limits.get(), kMostSteps);
  pcre2_set_heap_limit(compiled->limits.get(), kMostHeapKibibytes);
  compiled_ = std::move(compiled);
}

bool Pattern::matches(std::string_view text) const {
  const int result = search(compiled_->code.get(), text, compiled_->limits.get());
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  throw UserError(
      "the regular expression '{}' takes too long on '{}' ({}); avoid nested repeats such as (a+)+",
      expression_, text.substr(0, 200), error_text(result));
}

}  // namespace scpipe
