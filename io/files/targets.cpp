#include "io/files/targets.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "core/error.hpp"
#include "core/lists.hpp"

namespace scpipe::output {
namespace {

namespace fs = std::filesystem;
using Inputs = std::map<std::pair<dev_t, ino_t>, const fs::path*>;

[[noreturn]] void refuse(const fs::path& output, const std::string& why) {
  throw UserError("can't write the output {}: {}; choose another path", output.string(), why);
}

bool may(const fs::path& path, int permissions) {
  return faccessat(AT_FDCWD, path.c_str(), permissions, AT_EACCESS) == 0;
}

// It would be deleted with all that it holds, so that must be an AnnData store and nothing else.
void check_earlier_store(const fs::path& output, const fs::path& folder) {
  constexpr std::array kParts{"X",   "layers", "obs", "obsm", "obsp",
                              "raw", "uns",    "var", "varm", "varp"};
  constexpr std::array kMarks{"zarr.json", ".zgroup", ".zarray", ".zattrs", ".zmetadata"};
  const auto is_marked = [&](const fs::path& node) {
    return std::ranges::any_of(kMarks, [&](const char* mark) { return may(node / mark, F_OK); });
  };
  std::error_code error;
  if (fs::is_empty(folder, error)) return;
  if (!is_marked(folder) || !is_marked(folder / "obs"))
    refuse(output, "it is a folder, and no AnnData store");
  for (const fs::path& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.filename();
    if (contains(kMarks, name) || (contains(kParts, name) && is_marked(entry))) continue;
    refuse(output, fmt::format("the store there also holds {}, which would be lost", name));
  }
  if (error) refuse(output, error.message());
}

void check_earlier_file(const fs::path& output, const fs::path& target, const Inputs& inputs) {
  struct stat status {};
  if (stat(target.c_str(), &status) != 0) {
    if (errno != ENOENT) refuse(output, errno_text(errno));
    return;
  }
  if (S_ISDIR(status.st_mode)) {
    if (!names_a_store(output)) refuse(output, "it is a folder");
    check_earlier_store(output, target);
  } else if (!S_ISREG(status.st_mode))
    refuse(output, "it is a device, pipe or socket, not a file");
  if (const auto input = inputs.find({status.st_dev, status.st_ino}); input != inputs.end()) {
    refuse(output, fmt::format("it is also the input {}", input->second->string()));
  }
  if (!may(target, W_OK)) refuse(output, "the file there is protected: " + errno_text(errno));
}

// A link keeps pointing at the output, even if that doesn't exist yet.
fs::path resolve(const fs::path& output, bool make_folders) {
  constexpr int kMostLinks = 40;
  fs::path path = fs::absolute(output);
  for (int links = 0; links < kMostLinks && fs::is_symlink(path); ++links) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  if (!path.has_filename()) refuse(output, "it names a folder");
  if (make_folders) fs::create_directories(path.parent_path());
  return fs::weakly_canonical(path.parent_path()) / path.filename();
}

void check_folder(const fs::path& output, const fs::path& target) {
  fs::path folder = target.parent_path();
  while (!may(folder, F_OK) && errno == ENOENT) folder = folder.parent_path();
  if (may(folder, W_OK | X_OK)) return;
  const char* verb = folder == target.parent_path() ? "written" : "made";
  refuse(output, fmt::format("its folder can't be {}: {}", verb, errno_text(errno)));
}

std::vector<fs::path> find_targets(const std::vector<fs::path>& outputs,
                                   const std::vector<fs::path>& inputs, bool make_folders) {
  Inputs by_identity;
  for (const fs::path& input : inputs) {
    struct stat status {};
    if (stat(input.c_str(), &status) == 0) by_identity[{status.st_dev, status.st_ino}] = &input;
  }
  std::vector<fs::path> targets;
  std::map<fs::path, const fs::path*> taken;
  for (const fs::path& output : outputs) {
    check_earlier_file(output, output, by_identity);
    try {
      targets.push_back(resolve(output, make_folders));
    } catch (const fs::filesystem_error& error) {
      refuse(output, "its folder can't be made: " + error.code().message());
    }
    // Making the folders may have given the path a meaning, as in new/../input.h5ad.
    check_earlier_file(output, targets.back(), by_identity);
    check_folder(output, targets.back());
    if (const auto first = taken.emplace(targets.back(), &output); !first.second) {
      refuse(output, fmt::format("it is also the output {}", first.first->second->string()));
    }
  }
  for (const fs::path& target : targets) {
    for (fs::path above = target.parent_path(); above.has_relative_path();
         above = above.parent_path()) {
      if (taken.contains(above))
        refuse(target, fmt::format("it lies in the output {}", above.string()));
    }
  }
  return targets;
}

}  // namespace

bool names_a_store(const fs::path& output) {
  return output.extension() == ".zarr";
}

std::vector<fs::path> checked_targets(const std::vector<fs::path>& outputs,
                                      const std::vector<fs::path>& inputs) {
  return find_targets(outputs, inputs, true);
}

void vet_targets(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  find_targets(outputs, inputs, false);
}

}  // namespace scpipe::output
