#include "io/files/staging.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <thread>

#include "core/context.hpp"
#include "core/file.hpp"
#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "core/wire.hpp"
#include "io/files/targets.hpp"

namespace scpipe::output {
namespace {

namespace fs = std::filesystem;

// These write back whole cached pages, so two hosts can undo each other's neighbouring bytes.
bool caches_for_each_host(const fs::path& folder) {
  constexpr uint32_t kCifs = 0xFF534D42;
  constexpr uint32_t kSmb2 = 0xFE534D42;
  constexpr uint32_t kFuse = 0x65735546;
  struct statfs status {};
  if (statfs(folder.c_str(), &status) != 0) return true;
  const auto type = static_cast<uint32_t>(status.f_type);
  return type == NFS_SUPER_MAGIC || type == SMB_SUPER_MAGIC || type == kCifs || type == kSmb2 ||
         type == kFuse || type == V9FS_MAGIC || type == AFS_SUPER_MAGIC || type == AFS_FS_MAGIC;
}

// The folders that get a new entry with this output: its own, and those above any that is missing.
void add_changed_folders(const fs::path& output, std::set<fs::path>& folders) {
  std::error_code ignored;
  fs::path folder = fs::weakly_canonical(fs::absolute(output).parent_path(), ignored);
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) {
    folders.insert(folder = folder.parent_path());
  }
}

}  // namespace

Staging::Staging(std::vector<fs::path> outputs, const std::vector<fs::path>& inputs,
                 Communicator& ranks, bool sync)
    : outputs_(std::move(outputs)), ranks_(ranks), sync_(sync) {
  std::vector<fs::path> names;
  if (ranks.is_root()) {
    vet_targets(outputs_, inputs);
    for (const fs::path& output : outputs_) add_changed_folders(output, changed_folders_);
    targets_ = checked_targets(outputs_, inputs);
    make_folders();
    for (const StagingFolder& folder : made_) names.push_back(folder.path());
  }
  broadcast_value(ranks, names);
  ranks.broadcast(folder_of_);
  const bool one_host = ranks.node_size() == ranks.size();
  for (const fs::path& name : names) {
    const bool is_visible = ranks.is_root() || access(name.c_str(), W_OK) == 0;
    if (is_visible && !ranks.is_root()) joined_.emplace_back(name);
    folders_.push_back({name, is_visible, is_visible && (one_host || !caches_for_each_host(name))});
  }
}

StagedFiles Staging::files_from(const fs::path& first, size_t count) {
  return {*this, static_cast<size_t>(std::ranges::find(outputs_, first) - outputs_.begin()), count};
}

StagedFiles Staging::all_files() {
  return {*this, 0, outputs_.size()};
}

void Staging::make_folders() {
  std::map<fs::path, uint32_t> folder_for;
  for (const fs::path& target : targets_) {
    const fs::path parent = target.parent_path();
    if (!folder_for.contains(parent)) {
      changed_folders_.insert(parent);
      remove_abandoned_staging(parent);
      const auto near = std::ranges::find_if(
          made_, [&](const StagingFolder& made) { return made.reaches(parent); });
      folder_for[parent] = static_cast<uint32_t>(std::distance(made_.begin(), near));
      if (near == made_.end()) made_.emplace_back(parent);
    }
    folder_of_.push_back(folder_for[parent]);
  }
}

// Without the output's extension, so that no search for finished files finds it.
fs::path Staging::staged(size_t file) const {
  return folders_[folder_of_[file]].path / (std::to_string(file) + ".part");
}

void Staging::commit(int threads) {
  std::vector<std::pair<fs::path, size_t>> unsynced;
  for (const size_t file : sync_ ? written_ : std::vector<size_t>()) {
    unsynced.emplace_back(staged(file), file);
    if (!names_a_store(outputs_[file])) continue;
    for (const fs::path& part : fs::recursive_directory_iterator(staged(file)))
      unsynced.emplace_back(part, file);
  }
  parallel_for(unsynced.size(), threads, [&](size_t i, int /*worker*/) {
    sync_to_disk(unsynced[i].first, outputs_[unsynced[i].second].string());
  });
  Context::current().throw_if_stopped();
  // From here on, a rank that is stopped must not take files from under the renames.
  for (TemporaryPath& folder : joined_) folder.release();
  ranks_.barrier();
  if (ranks_.is_root() && !targets_.empty()) rename_all();
  made_.clear();
  ranks_.barrier();
}

// One rename is atomic. Of several files, all earlier ones first move aside, so that old and new
// ones never stand side by side, and a journal lets the next run close the gaps.
void Staging::rename_all() {
  // Nor can a folder take another's place in one step.
  const bool several = targets_.size() + other_moves_.size() > 1 || names_a_store(outputs_[0]);
  // Two runs that finish together take turns, unless something else keeps the folder locked.
  constexpr double kMostWaitSeconds = 10;
  FileLock turn(targets_[0].parent_path(), O_RDONLY | O_DIRECTORY);
  const Stopwatch waited;
  while (several && turn.try_to_take() == FileLock::State::busy &&
         waited.seconds() < kMostWaitSeconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }

  const std::lock_guard uninterrupted(Context::current().leftovers.mutex);
  std::vector<Move> moves;
  std::vector<Move> lasting = other_moves_;
  for (size_t file = 0; file < targets_.size(); ++file) {
    lasting.push_back({staged(file), targets_[file]});
    std::error_code ignored;
    const fs::file_status earlier = fs::status(targets_[file], ignored);
    if (!fs::is_regular_file(earlier) && !fs::is_directory(earlier)) continue;
    // It may have changed while the run went on.
    if (fs::is_directory(earlier)) vet_targets({outputs_[file]}, {});
    if (earlier.type() == fs::status(staged(file), ignored).type())
      fs::permissions(staged(file), earlier.permissions(), ignored);
    if (several) moves.push_back({targets_[file], staged(file).replace_extension(kEarlierEnding)});
  }
  moves.insert(moves.end(), lasting.begin(), lasting.end());
  for (const StagingFolder& folder : made_) {
    if (several) write_journal(folder.path(), lasting, sync_);
  }

  for (auto move = moves.begin(); move != moves.end(); ++move) {
    if (std::rename(move->from.c_str(), move->to.c_str()) == 0) continue;
    const int failure = errno;
    const bool is_undone = std::all_of(
        std::reverse_iterator(move), moves.rend(),
        [](const Move& made) { return std::rename(made.to.c_str(), made.from.c_str()) == 0; });
    for (StagingFolder& folder : made_)
      is_undone ? remove_journal(folder.path()) : folder.abandon();
    fail_to_write((move->to.extension() == kEarlierEnding ? move->from : move->to).string(),
                  failure);
  }
  for (const Move& move : other_moves_) changed_folders_.insert(move.to.parent_path());
  for (const fs::path& folder : changed_folders_) {
    if (sync_) sync_to_disk(folder, folder.string());
  }
}

// Opening costs little beside a block's megabytes, and thousands of outputs then hold no
// descriptors.
void StagedFiles::write(size_t file, int64_t address, std::span<const std::byte> bytes) const {
  File part = File::open_to_write(staged(file), shown(file));
  part.write_mapped(address, bytes);
  // The disk then works beside the run, and not after it.
  if (staging_->sync_)
    sync_file_range(part.descriptor(), address, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
  part.close();
}

bool StagedFiles::all_folders(bool Staging::Folder::*quality) const {
  return std::ranges::all_of(std::span(staging_->folder_of_).subspan(first_, count_),
                             [&](uint32_t folder) { return staging_->folders_[folder].*quality; });
}

}  // namespace scpipe::output
