#pragma once

#include <string>
#include <vector>

#include "pipeline/input/gene_join.hpp"

namespace scpipe {

// Gives `joined.var`, which has its index, the columns of the shards' tables, whose rows go to
// `places`. It warns of those that can't be written, and calls the table `label`.
void merge_columns(const std::vector<Table>& tables, const std::vector<const GeneMap*>& places,
                   const std::string& label, JoinedGenes& joined);

}  // namespace scpipe
