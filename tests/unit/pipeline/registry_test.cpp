#include "pipeline/stages/registry.hpp"

#include <doctest/doctest.h>

#include <fstream>
#include <sstream>

namespace scpipe {
namespace {

TEST_CASE("every stage has a section in the manual") {
  const std::filesystem::path docs = SCPIPE_DOCS;
  std::stringstream pages;
  for (const auto& page : std::filesystem::directory_iterator(docs / "stages"))
    pages << std::ifstream(page.path()).rdbuf();
  for (const StageKind& kind : stage_kinds()) {
    CHECK_MESSAGE(pages.str().find("\n## " + kind.name + "\n") != std::string::npos, kind.name);
  }
}

TEST_CASE("every stage's options have what the reference and the schema need") {
  for (const StageKind& kind : stage_kinds()) {
    const DeclaredStage declared(kind);
    for (const Option& option : declared.options.all()) {
      INFO(kind.name, ".", option.name);
      CHECK(!option.help.empty());
      const auto* custom = std::get_if<Option::Custom>(&option.target);
      if (custom != nullptr && custom->keys == nullptr) CHECK(!custom->schema.empty());
    }
  }
}

}  // namespace
}  // namespace scpipe
