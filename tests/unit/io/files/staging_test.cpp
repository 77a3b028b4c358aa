#include "io/files/staging.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <fstream>
#include <set>

#include "core/error.hpp"
#include "tests/unit/pipeline/text_files.hpp"

namespace scpipe::output {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

struct Folder : TextFiles {
  fs::path at(const std::string& name) const { return root() / name; }
  std::string read(const std::string& name) const {
    std::string text;
    std::ifstream(at(name)) >> text;
    return text;
  }
  Names names() const {
    Names all;
    for (const auto& entry : fs::directory_iterator(root())) all.insert(entry.path().filename());
    return all;
  }
  static void fill(Staging& staging, const std::string& text) {
    const StagedFiles all = staging.all_files();
    for (size_t file = 0; file < all.files(); ++file) {
      std::ofstream(all.staged(file)) << text;
      all.note_written(file);
    }
  }

  Communicator alone;
};

TEST_CASE_FIXTURE(Folder, "outputs appear, and replace earlier ones, only on commit") {
  fs::permissions(write("a", "old"), fs::perms::owner_read | fs::perms::owner_write);
  {
    Staging abandoned({at("a"), at("b")}, {}, alone);
    fill(abandoned, "lost");
  }
  CHECK(names() == Names{"a"});

  Staging staging({at("a"), at("new/folder/b")}, {}, alone);
  fill(staging, "new");
  CHECK(read("a") == "old");
  CHECK_FALSE(fs::exists(at("new/folder/b")));
  staging.commit(2);
  CHECK(read("a") == "new");
  CHECK(read("new/folder/b") == "new");
  CHECK(fs::status(at("a")).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(names() == Names{"a", "new"});
}

TEST_CASE_FIXTURE(Folder, "a failed rename brings every earlier file back") {
  write("a", "old");
  write("c", "old");
  Staging staging({at("a"), at("b"), at("c")}, {}, alone);
  fill(staging, "new");
  SUBCASE("a file is gone") {
    fs::remove(staging.files_from(at("b")).staged(0));
    CHECK_THROWS_AS(staging.commit(1), SystemError);
  }
  SUBCASE("a folder has come in the way") {
    write("b/in the way", "kept");
    CHECK_THROWS_AS(staging.commit(1), UserError);
    CHECK(read("b/in the way") == "kept");
  }
  CHECK(read("a") == "old");
  CHECK(read("c") == "old");
}

TEST_CASE_FIXTURE(Folder, "a run removes abandoned staging folders, and no live one") {
  Staging first({at("a")}, {}, alone);
  fill(first, "first");
  write(".scpipe-staging-killed/lock", "");
  write(".scpipe-staging-killed/0.part", "");
  write(".scpipe-staging-halved/0.part", "");
  write(".scpipe-staging-notes of a user/0.part", "");

  Staging second({at("a")}, {}, alone);
  fill(second, "second");
  second.commit(1);
  CHECK(read("a") == "second");
  first.commit(1);
  CHECK(read("a") == "first");
  CHECK(names() == Names{"a", ".scpipe-staging-notes of a user"});
}

TEST_CASE_FIXTURE(Folder, "an output that is a link stays one") {
  fs::create_symlink("elsewhere/a", at("link"));
  Staging staging({at("link")}, {}, alone);
  fill(staging, "new");
  staging.commit(1);
  CHECK(fs::is_symlink(at("link")));
  CHECK(read("elsewhere/a") == "new");
}

TEST_CASE_FIXTURE(Folder, "paths that can't be outputs are refused") {
  const fs::path input = write("input", "counts");
  fs::create_symlink("input", at("soft"));
  fs::create_hard_link(input, at("hard"));
  fs::create_symlink("loop", at("loop"));
  REQUIRE(mkfifo(at("pipe").c_str(), S_IRWXU) == 0);
  const auto refusal = [&](const std::vector<fs::path>& outputs) -> std::string {
    try {
      const Staging staging(outputs, {at("soft")}, alone);
    } catch (const UserError& error) {
      return error.what();
    }
    return "none";
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"input", "also the input"}, {"soft", "also the input"},
      {"hard", "also the input"},  {"made/../input", "also the input"},
      {".", "is a folder"},        {"absent/", "names a folder"},
      {"pipe", "not a file"},      {"input/a", "Not a directory"},
      {"loop", "symbolic links"},  {std::string(300, 'x'), "too long"}};
  for (const auto& bad : cases) {
    const std::string message = refusal({at("fine"), at(bad.first)});
    CHECK_MESSAGE(message.find(bad.second) != std::string::npos, message);
  }
  CHECK(refusal({at("fine"), at("./fine")}).find("also the output") != std::string::npos);
  CHECK(read("input") == "counts");
}

}  // namespace
}  // namespace scpipe::output
