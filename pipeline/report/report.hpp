#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/files/staging.hpp"
#include "pipeline/engine/executor.hpp"
#include "pipeline/engine/report_hints.hpp"

namespace scpipe {

// output.report and output.summary. Every method is collective, and does nothing if the config asks
// for neither.
class Report {
 public:
  Report(const Config& config, Communicator& ranks);
  ~Report();

  // The most that it takes, for so many cells on a rank.
  static Memory memory(int64_t cells);
  // After the stages, and before the output empties the analysis.
  void gather(const Input& input, const ReportHints& hints, Analysis& analysis);
  // `times` are those of starting, the stages, loading and writing.
  void write(output::Staging& staging, const std::string& resolved_config,
             const std::vector<StageTime>& times, double seconds);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scpipe
