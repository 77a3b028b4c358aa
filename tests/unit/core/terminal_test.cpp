#include "core/terminal.hpp"

#include <doctest/doctest.h>

#include "core/progress.hpp"

namespace scpipe {
namespace {

TEST_CASE("printable text keeps letters and spells out what a terminal would obey") {
  CHECK(printable("Zoë \x1b[2J\n\xff\u009b") == "Zoë \\x1b[2J\\x0a\\xff\\u009b");
  CHECK(printable("a\nb\r", "\n") == "a\nb\\x0d");
  CHECK(clipped("éééééé", 6) == "éééééé");
  CHECK(clipped("ééééééé", 6) == "ééé...");
}

TEST_CASE("progress gives the rate and the time left in any terminal's width") {
  const ProgressText work{"pca", "cells", 4'000'000, 1'000'000, 50};
  CHECK(work.bar(71) == "pca [#####...............]  25%  20,000 cells/s  2 min 30 s left");
  CHECK(work.bar(30) == "pca  25%  2 min 30 s left");
  CHECK(work.line(false) ==
        "pca: 25%, 2 min 30 s left (1,000,000 of 4,000,000 cells, 20,000 cells/s)");
  for (size_t width = 3; width < 120; ++width) CHECK(work.bar(width).size() <= width);
}

}  // namespace
}  // namespace scpipe
