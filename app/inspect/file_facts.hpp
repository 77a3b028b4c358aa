#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/inspect/find_files.hpp"
#include "app/inspect/gene_names.hpp"
#include "io/files/scratch.hpp"
#include "io/matrix_sample.hpp"
#include "pipeline/input/record.hpp"

namespace scpipe::inspect {

// What the values that were read look like. `fractions` are fractional counts.
enum class Look : uint8_t {
  counts,
  fractions,
  normalised,
  logged,
  scaled,
  mixed,
  zeros,
  not_finite
};

struct GeneFacts {
  Table var;
  std::optional<Mitochondrial> mitochondrial;
};

struct MatrixFacts {
  std::string key;    // X, raw or layers/NAME
  std::string fault;  // why it can't be read
  DType type = DType::f32;
  std::shared_ptr<const GeneFacts> genes;  // null where they are not known
  Content content;                         // as a run would judge it
  MatrixSample sample;                     // its marked genes are the mitochondrial ones

  Look kind() const;
};

struct ColumnFacts {
  std::string name;
  std::string type;
  // Of the rows that were read. Floats have no values or groups.
  int64_t distinct = 0;
  int64_t smallest_group = 0;
  bool has_missing = false;
  std::vector<std::string> examples;
  std::optional<int64_t> categories;
};

struct FileFacts {
  std::filesystem::path path;
  std::string fault;  // why it can't be read; nothing else is then known
  std::string format;
  int64_t bytes = 0;
  std::string digest;
  std::optional<int64_t> cells, genes;
  std::vector<std::string> matrix_keys, other_keys;
  std::filesystem::path gene_table;
  Record record;
  bool is_pseudobulk = false;

  // The rest takes a closer look than at the header.
  bool is_sampled = false;
  std::vector<MatrixFacts> matrices;
  std::vector<ColumnFacts> obs;
  std::map<std::string, std::vector<std::string>> features;  // their names, by their key in obsm
  int64_t obs_rows_read = 0;
  std::vector<std::string> notes;

  const MatrixFacts* matrix(const std::string& key) const;
};

struct Request {
  std::vector<std::string> paths;
  ReadOptions read{.matrix = {"X", kAnyMatrix}, .scratch = default_scratch()};
};

struct Depth {
  // Of many files, only some are sampled otherwise: one of each kind, and a few spread over all.
  bool samples_every_file = false;
  // Even at the price of a pass over a triplet file's ids.
  bool needs_genes = false;
};

// A file's faults are among its facts.
std::vector<FileFacts> look_at(const std::vector<FoundFile>& files, const Request& request,
                               Depth depth);

// numpy's name for it.
std::string type_name(DType type);

// Both fill in the file's `obs` and `obs_rows_read`. `parts` are rows of one table.
void describe_obs(const std::vector<Table>& parts, FileFacts& file);
void sample_obs(Shard& shard, int64_t budget, FileFacts& file);

}  // namespace scpipe::inspect
