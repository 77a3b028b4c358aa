#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pipeline/config/config.hpp"
#include "pipeline/engine/stage.hpp"

namespace scpipe {

struct StageKind : StageName {
  std::string summary;
  std::unique_ptr<Stage> (*make)();
};

const std::vector<StageKind>& stage_kinds();
const StageName* find_stage_name(const std::string& name);

// What all kinds of stage say of a missing column.
std::string advice_on(const std::string& column);

struct ConfiguredStage {
  std::unique_ptr<Stage> stage;
  std::string kind;
  // Its id, or else its name, numbered from the second use on.
  std::string label;
  ConfigNode given;
  // Bound to the stage, whose plan() may choose a default that depends on the stages before it.
  Options options;
  // Whether it has its required options, without which it can't be planned.
  bool is_complete = true;
};

// Makes the stages and reads their options.
std::vector<ConfiguredStage> configure_stages(const std::vector<StageConfig>& configs,
                                              Mistakes& mistakes);

// By its name or alias; null if there is none.
inline const StageKind* find_stage_kind(const std::string& name) {
  for (const StageKind& kind : stage_kinds()) {
    if (name == kind.name || (name == kind.alias && !name.empty())) return &kind;
  }
  return nullptr;
}

// A stage with its options declared, and at their defaults.
struct DeclaredStage {
  explicit DeclaredStage(const StageKind& kind) : stage(kind.make()) { stage->declare(options); }

  std::unique_ptr<Stage> stage;
  Options options;
};

}  // namespace scpipe
