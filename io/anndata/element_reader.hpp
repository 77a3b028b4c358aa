#pragma once

#include <set>

#include "core/element.hpp"
#include "io/tree/stored_matrix.hpp"

namespace scpipe::h5ad {

// Whether the node stands for Python's None.
bool is_none(const tree::Node& node);

// A sparse group of any age, or a dense dataset.
tree::StoredMatrix describe_matrix(const tree::Node& node);

// All of an element, but for the members whose keys are in `skipped`.
Element read_element(const tree::Node& node, const std::set<std::string>& skipped = {});

// These rows of an element that must have `total_rows`.
Element read_element_rows(const tree::Node& node, Range rows, int64_t total_rows);

}  // namespace scpipe::h5ad
