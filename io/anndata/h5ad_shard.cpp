#include "io/anndata/h5ad_shard.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "io/anndata/element_reader.hpp"
#include "io/anndata/frame_reader.hpp"
#include "io/matrix_sample.hpp"
#include "io/shard_checks.hpp"

namespace scpipe {
namespace {

using h5ad::FrameReader;
using tree::Node;
using tree::NodePtr;
using tree::StoredMatrix;

// Where today's keys are in a file of any age.
class Contents {
 public:
  explicit Contents(const Node& root) {
    raw_prefix_ = root.has("raw.X") ? "raw." : "raw/";
    if (root.has("X") && holds_something(root, "X")) places_["X"] = "X";
    if (root.has("raw.X") || (root.has("raw") && holds_something(root, "raw/X"))) {
      places_["raw"] = raw_prefix_ + "X";
      add_members(root, raw_prefix_ + "varm", "raw/varm");
    }
    for (const char* group : {"layers", "obsm", "obsp", "varm", "varp", "uns"}) {
      add_members(root, group, group);
    }
    if (root.has_attribute("encoding-type")) return;
    move_neighbours(root);
    const NodePtr var = root.at("var");
    from_r_ = var->is_group() && !var->has_attribute("encoding-type");
    if (var->is_records()) hide_categories(root);
  }

  const std::map<std::string, std::string>& places() const { return places_; }
  // Parts of uns that are listed under other keys.
  const std::set<std::string>& moved() const { return moved_; }
  const std::vector<std::string>& left_out() const { return left_out_; }

  // `key` is "obs", "var" or "raw/var".
  FrameReader frame(const Node& root, const std::string& key) const {
    const bool is_raw = key == "raw/var";
    NodePtr node = root.at(is_raw ? raw_prefix_ + "var" : key);
    FrameReader::Dialect dialect{.from_r = from_r_};
    if (node->is_records()) {
      dialect.categories = root.find(is_raw ? "raw.cat" : "uns");
      if (!dialect.categories && !is_raw) dialect.categories = root.shared_from_this();
    }
    return {std::move(node), std::move(dialect)};
  }

 private:
  // What can't be opened is listed too, so that asking for it tells why.
  static bool holds_something(const Node& root, const std::string& path) {
    try {
      const NodePtr node = root.find(path);
      return node && !h5ad::is_none(*node);
    } catch (const UnsupportedElement&) {
      return true;
    }
  }

  void add_members(const Node& root, const std::string& path, const std::string& key) {
    try {
      const NodePtr group = root.find(path);
      if (!group) return;
      for (const std::string& name : group->names()) {
        places_[fmt::format("{}/{}", key, name)] = fmt::format("{}/{}", path, name);
      }
    } catch (const UnsupportedElement& fault) {
      left_out_.push_back(fmt::format("{} is left out: {}", key, fault.what()));
    }
  }

  // Before obsp existed, the neighbour graph was in uns.
  void move_neighbours(const Node& root) {
    if (!places_.contains("uns/neighbors")) return;
    for (const std::string name : {"distances", "connectivities"}) {
      const std::string path = "uns/neighbors/" + name;
      if (holds_something(root, path) && places_.emplace("obsp/" + name, path).second) {
        moved_.insert(path);
      }
    }
  }

  // Frames of records keep their categories in uns, whose keys anndata 0.5 had at the root.
  void hide_categories(const Node& root) {
    if (!root.has("uns")) {
      const std::set<std::string> known{"X", "obs", "var", "obsm", "varm", "layers", "raw"};
      for (const std::string& name : root.names()) {
        if (!known.contains(name) && !name.starts_with("raw.")) places_["uns/" + name] = name;
      }
    }
    for (const char* key : {"obs", "var"}) {
      const FrameReader records = frame(root, key);
      for (const std::string& name : root.at(key)->names()) {
        const auto place = places_.find("uns/" + name + "_categories");
        if (place != places_.end() && records.has_categories_apart(name)) places_.erase(place);
      }
    }
  }

  std::map<std::string, std::string> places_;
  std::set<std::string> moved_;
  std::vector<std::string> left_out_;
  std::string raw_prefix_;
  bool from_r_ = false;
};

class H5adShard final : public Shard {
 public:
  H5adShard(const Node& root, ReadOptions options)
      : path_(root.path()),
        open_([open = root.opener(), key = root.key()] {
          return key.empty() ? open() : open()->at(key);
        }),
        open_root_(root.opener()),
        is_file_(root.file_bytes() > 0),
        options_(std::move(options)),
        contents_(std::make_shared<const Contents>(root)),
        cells_(contents_->frame(root, "obs").rows()) {
    note(contents_->left_out());
    choose_matrix();
    types_ = read_types(root, "var");
    if (contents_->places().contains("raw")) raw_types_ = read_types(root, "raw/var");
    if (matrix_key_.empty()) return;
    StoredMatrix stored = describe(root, matrix_key_);
    format_ += ", " + stored.description();
    matrix_ = tree::open_matrix(std::move(stored), options_);
  }

  std::string format() const override { return format_; }
  std::vector<std::filesystem::path> files() const override { return {is_file_ ? 1U : 0U, path_}; }
  int64_t cells() const override { return cells_; }
  std::shared_ptr<MatrixSource> matrix() override { return matrix_; }
  std::string matrix_key() const override { return matrix_key_; }
  std::shared_ptr<const void> keep_open() override { return tree::needing(path_, open_root_); }

  Table var() override {
    return tree::needing(path_, [&] { return genes(matrix_key_ == "raw" ? "raw/var" : "var"); });
  }

  Table obs(Range rows) override {
    return tree::needing(path_, [&] { return columns(contents_->frame(*open_(), "obs"), rows); });
  }

  Strings cell_names(Range rows) override {
    Strings names =
        tree::needing(path_, [&] { return contents_->frame(*open_(), "obs").index(rows); });
    check_name_lengths(names, "cell", path_);
    return names;
  }

  std::vector<std::string> other_keys() override {
    std::vector<std::string> keys;
    for (const auto& place : contents_->places()) {
      if (place.first != matrix_key_) keys.push_back(place.first);
    }
    return keys;
  }

  std::shared_ptr<MatrixSource> other_matrix(const std::string& key) override {
    return tree::reading(path_,
                         [&] { return tree::open_matrix(describe(*open_(), key), options_); });
  }

  // It hands them over, since thousands of shards may be open.
  std::optional<Column> feature_types(const std::string& key) override {
    return std::exchange(key == "raw" ? raw_types_ : types_, std::nullopt);
  }

  std::shared_ptr<MatrixSource> some_columns(const std::string& key,
                                             const ColumnNumbers& numbers) override {
    return tree::reading(path_, [&] {
      StoredMatrix stored = describe(*open_(), key);
      stored.kept_columns = numbers;
      return tree::open_matrix(std::move(stored), options_);
    });
  }

  Element other_rows(const std::string& key, Range rows) override {
    return tree::reading(
        path_, [&] { return h5ad::read_element_rows(*node(*open_(), key), rows, cells_); });
  }

  Element other_element(const std::string& key) override {
    return tree::reading(path_, [&]() -> Element {
      if (key == "var" || key == "raw/var") return {genes(key)};
      const NodePtr root = open_();
      if (key.starts_with("uns/")) return h5ad::read_element(*node(*root, key), contents_->moved());
      const int64_t rows =
          contents_->frame(*root, key.starts_with("raw/") ? "raw/var" : "var").rows();
      return h5ad::read_element_rows(*node(*root, key), {0, rows}, rows);
    });
  }

  std::vector<std::string> warnings() override {
    const std::scoped_lock guard(mutex_);
    return warnings_;
  }

 private:
  NodePtr node(const Node& root, const std::string& key) const {
    const auto place = contents_->places().find(key);
    if (place != contents_->places().end()) return root.at(place->second);
    // Deeper in uns, a key is its own path.
    NodePtr found = key.starts_with("uns/") ? root.find(key) : nullptr;
    if (!found) throw UnsupportedElement("the file has no " + key);
    return found;
  }

  std::optional<Column> read_types(const Node& root, const std::string& key) const {
    try {
      const FrameReader frame = contents_->frame(root, key);
      check_gene_count(frame.rows(), path_);
      std::optional<Column> types = frame.find("feature_types");
      return types ? types : frame.find("feature_type");
    } catch (const UnsupportedElement&) {
      return std::nullopt;  // reading the frame itself reports it
    }
  }

  void choose_matrix() {
    for (const std::string& key : options_.matrix) {
      if (!contents_->places().contains(key)) continue;
      matrix_key_ = key;
      return;
    }
    std::vector<std::string> present = other_keys();
    std::erase_if(present, [](const std::string& key) { return !is_matrix_key(key); });
    if (present.empty()) return;
    if (contains(options_.matrix, kAnyMatrix)) {
      matrix_key_ = present[0];
      return;
    }
    // An output of scpipe's with `x: none` is a valid input as it stands.
    if (options_.matrix == ReadOptions().matrix && contents_->places().contains("uns/scpipe")) {
      if (contents_->places().contains("layers/counts")) matrix_key_ = "layers/counts";
      return;
    }
    throw UserError("{} has no {}; set input.matrix to one that it has: {}", path_.string(),
                    fmt::join(options_.matrix, " or "), fmt::join(present, ", "));
  }

  StoredMatrix describe(const Node& root, const std::string& key) const {
    StoredMatrix matrix = h5ad::describe_matrix(*node(root, key));
    const char* var_key = key == "raw" ? "raw/var" : "var";
    int64_t columns = key.starts_with("obsm/") ? matrix.columns : cells_;
    if (is_matrix_key(key)) columns = contents_->frame(root, var_key).rows();
    if (is_matrix_key(key)) check_gene_count(std::max(columns, matrix.columns), path_);
    if (matrix.rows != cells_ || matrix.columns != columns) {
      const bool is_transposed = matrix.rows == columns && matrix.columns == cells_;
      throw UnsupportedElement(
          fmt::format("{} is {} x {}, but obs and {} make it {} x {}; {}", matrix.key, matrix.rows,
                      matrix.columns, var_key, cells_, columns,
                      is_transposed ? "save it with cells as rows" : "write the file anew"));
    }
    matrix.cell_name = [open = open_, contents = contents_](int64_t row) {
      return std::string(contents->frame(*open(), "obs").index({row, row + 1})[0]);
    };
    return matrix;
  }

  Table genes(const std::string& key) {
    const FrameReader frame = contents_->frame(*open_(), key);
    check_gene_count(frame.rows(), path_);
    Table table = columns(frame, {0, frame.rows()});
    table.index = frame.index({0, frame.rows()});
    check_name_lengths(table.index, "gene", path_);
    return table;
  }

  Table columns(const FrameReader& frame, Range rows) {
    std::vector<std::string> left_out;
    Table table = frame.columns(rows, &left_out);
    note(left_out);
    return table;
  }

  void note(const std::vector<std::string>& warnings) {
    const std::scoped_lock guard(mutex_);
    for (const std::string& warning : warnings) {
      if (!contains(warnings_, warning)) warnings_.push_back(warning);
    }
  }

  std::filesystem::path path_;
  tree::Opener open_, open_root_;
  bool is_file_;
  ReadOptions options_;
  std::shared_ptr<const Contents> contents_;
  int64_t cells_;
  std::string format_ = is_file_ ? (is_directory(path_) ? "zarr" : "h5ad") : "in memory";
  std::string matrix_key_;
  std::shared_ptr<MatrixSource> matrix_;
  std::optional<Column> types_, raw_types_;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

}  // namespace

bool is_h5ad(const Node& root) {
  return (root.has("obs") && root.has("var")) || root.text("encoding-type") == "anndata";
}

std::unique_ptr<Shard> open_h5ad(const Node& root, const ReadOptions& options) {
  return std::make_unique<H5adShard>(root, options);
}

}  // namespace scpipe
