#include "pipeline/config/pattern.hpp"

#include "tests/unit/pipeline/config/messages.hpp"

namespace scpipe {

TEST_CASE("a pattern searches as Python's re does") {
  CHECK(Pattern("^MT-").matches("MT-CO1"));
  CHECK(!Pattern("^MT-").matches("mt-Co1"));
  CHECK(Pattern("(?i)^MT-").matches("mt-Co1"));
  CHECK(Pattern("CO\\d").matches("MT-CO1"));
  CHECK(Pattern("^HB(?!P)").matches("HBB"));
  CHECK(!Pattern("^HB(?!P)").matches("HBP1"));
  CHECK(Pattern("(?i)^\\wÉ$").matches("βé"));
  CHECK(Pattern("^$").matches({}));
  CHECK(Pattern("CD4").matches("\xff CD4"));
}

TEST_CASE("bad and runaway patterns are refused") {
  check_says(refusal_of([] { Pattern("^(MT"); }), "missing closing parenthesis");
  check_says(refusal_of([] { Pattern(std::string(40'000, 'a')); }), "may have 30000 bytes");
  check_says(refusal_of([] { Pattern("^(a+)+$").matches(std::string(60, 'a').append("b")); }),
             "takes too long");
}

}  // namespace scpipe
