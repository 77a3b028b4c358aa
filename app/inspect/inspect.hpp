#pragma once

#include "app/inspect/file_facts.hpp"

namespace scpipe::inspect {

// Prints what the files hold. If any can't be read, that is a UserError after the others are shown.
void run(const Request& request, bool as_json);

std::string as_text(const std::vector<FileFacts>& files);
std::string as_json(const std::vector<FileFacts>& files);

// Exact if the sample is the whole, else scaled up from its cells; nothing if it has none.
std::optional<int64_t> likely_nonzeros(const FileFacts& file, const MatrixSample& sample);

}  // namespace scpipe::inspect
