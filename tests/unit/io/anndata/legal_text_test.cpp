#include "io/anndata/writer/legal_text.hpp"

#include <doctest/doctest.h>

namespace scpipe::output {
namespace {

using Names = std::vector<std::string>;
using namespace std::string_literals;

TEST_CASE("UTF-8 stays as it is") {
  for (const std::string text : {"", "plain", "é", "€", "\U0001F9EC", "\U0010FFFF", "a\\xe9"}) {
    CHECK(legal_text(text) == text);
    CHECK_FALSE(repaired(Strings({text})));
  }
}

TEST_CASE("what Python can't decode is spelled out") {
  CHECK(legal_text("caf\xe9") == "caf\\xe9");
  CHECK(legal_text("a\0z"s) == "a\\x00z");
  CHECK(legal_text("\xc0\x80") == "\\xc0\\x80");                    // overlong
  CHECK(legal_text("\xe0\x80\x80") == "\\xe0\\x80\\x80");           // overlong
  CHECK(legal_text("\xed\xa0\x80") == "\\xed\\xa0\\x80");           // a surrogate
  CHECK(legal_text("\xf4\x90\x80\x80") == "\\xf4\\x90\\x80\\x80");  // beyond Unicode
}

TEST_CASE("a character that is split between two strings is repaired in both") {
  CHECK(repaired(Strings(Names{"é", "\xc3", "\xa9"})) == Strings(Names{"é", "\\xc3", "\\xa9"}));
}

TEST_CASE("names that anndata can't save give way to those that it can") {
  CHECK(legal_names({"a/b", "a_b", "", ".", "x", "x", "x-1", "_index"}, NameOf::column, "obs") ==
        Names{"a_b-1", "a_b", "unnamed", "unnamed-1", "x", "x-2", "x-1", "_index_"});
  CHECK(legal_names({"_index", "é.."}, NameOf::key, "uns") == Names{"_index", "é.."});
  CHECK(legal_names({"T/NK", "."}, NameOf::field, "uns") == Names{"T/NK", "."});
}

}  // namespace
}  // namespace scpipe::output
