#pragma once

#include "io/shard.hpp"

namespace scpipe {

// Passes every call on to another shard. A subclass changes some.
class ShardWrapper : public Shard {
 public:
  explicit ShardWrapper(std::unique_ptr<Shard> inner) : inner_(std::move(inner)) {}

  std::string format() const override { return inner_->format(); }
  std::vector<std::filesystem::path> files() const override { return inner_->files(); }
  int64_t cells() const override { return inner_->cells(); }
  Table var() override { return inner_->var(); }
  Table obs(Range rows) override { return inner_->obs(rows); }
  Strings cell_names(Range rows) override { return inner_->cell_names(rows); }
  std::shared_ptr<MatrixSource> matrix() override { return inner_->matrix(); }
  std::string matrix_key() const override { return inner_->matrix_key(); }
  std::vector<std::string> other_keys() override { return inner_->other_keys(); }
  std::shared_ptr<MatrixSource> other_matrix(const std::string& key) override {
    return inner_->other_matrix(key);
  }
  Element other_rows(const std::string& key, Range rows) override {
    return inner_->other_rows(key, rows);
  }
  Element other_element(const std::string& key) override { return inner_->other_element(key); }
  std::optional<Column> feature_types(const std::string& key) override {
    return inner_->feature_types(key);
  }
  std::shared_ptr<MatrixSource> some_columns(const std::string& key,
                                             const ColumnNumbers& numbers) override {
    return inner_->some_columns(key, numbers);
  }
  std::shared_ptr<const void> keep_open() override { return inner_->keep_open(); }
  std::vector<std::string> warnings() override { return inner_->warnings(); }

 protected:
  std::unique_ptr<Shard> inner_;
};

}  // namespace scpipe
