#pragma once

#include <filesystem>
#include <string>

namespace scpipe {

// A file or folder as one of the forms in which makers deliver the same cells, by its name alone.
struct Form {
  explicit Form(const std::filesystem::path& where);

  std::filesystem::path path;
  bool is_folder;
  std::string ending;  // empty if it is none of a matrix or an archive
  std::string cells;   // the same for other forms of them; it starts with / if it names no sample
  int penalty = 0;     // the form with the least is read

 private:
  void weigh_words(std::string stem);
};

}  // namespace scpipe
