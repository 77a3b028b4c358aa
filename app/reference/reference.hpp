#pragma once

#include <string>

// The config's keys and the stages' options, as their declarations give them.
namespace scpipe {

// For a terminal: all stages with their defaults.
std::string stage_overview();
// For a terminal: a stage, or a section such as "output". Any other name is a UserError.
std::string stage_help(const std::string& name);
// docs/reference.md
std::string reference_page();
// A JSON Schema, draft 7, of a whole config.
std::string config_schema();

}  // namespace scpipe
