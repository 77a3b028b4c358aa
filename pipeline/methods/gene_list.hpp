#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/engine/stage.hpp"

namespace scpipe {

// An option that names genes: a list, or `{file: ..., column: ...}`.
class GeneListOption {
 public:
  GeneListOption(std::string option, bool is_required)
      : option_(std::move(option)), is_required_(is_required) {}

  Option& declare(Options& options, std::string help);
  // Reads the file, if there is one. It is a mistake if the input has none of the genes.
  void plan(Plan& plan);

  const std::string& option() const { return option_; }
  bool is_given() const { return !names_.empty(); }
  // Empty unless the genes come from a file.
  const std::filesystem::path& file() const { return file_; }
  // With any repeats and genes that the input lacks.
  size_t size() const { return names_.size(); }

  // The columns of `view` that it names, each once and in its order. A warning names the other
  // genes, and it is a UserError if there is no column.
  std::vector<int32_t> columns_in(const View& view, const Strings& gene_names,
                                  const std::string& stage) const;

 private:
  std::string option_;
  bool is_required_;
  Options keys_;
  std::vector<std::string> inline_names_;
  std::filesystem::path file_;
  std::optional<std::string> column_;
  std::vector<std::string> names_;
};

}  // namespace scpipe
