#pragma once

#include <filesystem>
#include <vector>

// Several renames are not one step. A run notes them before it starts, so that if it is killed
// among them, the next run can finish them.
namespace scpipe::output {

struct Move {
  std::filesystem::path from, to;
};

// Also notes which files are there now, lest later ones be moved or replaced.
void write_journal(const std::filesystem::path& staging_folder, const std::vector<Move>& moves,
                   bool sync);
void remove_journal(const std::filesystem::path& staging_folder);
bool has_journal(const std::filesystem::path& staging_folder);

// Makes the moves that are left. False if one fails, or if the journal is another user's.
bool finish_journal(const std::filesystem::path& staging_folder);

}  // namespace scpipe::output
