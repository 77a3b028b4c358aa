#include "app/doctor/doctor.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "app/doctor/findings.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/terminal.hpp"
#include "core/text.hpp"
#include "kernels/backend/backend_choice.hpp"

namespace scpipe {
namespace {

using doctor::Facts;
using doctor::Finding;
using doctor::Transfer;

std::string versions_text(const Facts& facts) {
  std::map<std::string, std::vector<int>> holders;
  for (int rank = 0; rank < std::ssize(facts.ranks); ++rank) {
    holders[facts.ranks[rank].versions].push_back(rank);
  }
  std::string text;
  for (const auto& [versions, ranks] : holders) {
    const std::string who = facts.ranks.size() > 1 ? doctor::ranks_text(ranks) + ": " : "";
    text += fmt::format("{}{}\n", who, printable(versions, "\n"));
  }
  return fmt::format("{}launcher:   {}\n\n", text,
                     facts.launcher ? facts.launcher->name() : "none");
}

std::string gpu_text(const GpuFacts& gpu) {
  if (!gpu.obstacle.empty()) return "none";
  return fmt::format("{} (number {} of {}), {} of {} free, driver for {}", printable(gpu.name),
                     gpu.number, gpu.visible, as_size(static_cast<double>(gpu.free_bytes)),
                     as_size(static_cast<double>(gpu.total_bytes)), gpu.driver);
}

std::string ranks_table(const Facts& facts) {
  TextRows rows{{"rank", "host", "cores", "memory", "scratch", "GPU"}};
  for (const doctor::RankFacts& rank : facts.ranks) {
    rows.push_back({std::to_string(rows.size() - 1), printable(rank.host),
                    fmt::format("{} of {}", rank.threads, rank.host_cores),
                    as_size(static_cast<double>(rank.memory)), clipped(rank.scratch),
                    gpu_text(rank.gpu)});
  }
  return aligned(rows, "", "rlrr") + "\n";
}

std::string transfer_text(const Transfer& transfer, int ranks) {
  const std::string speed =
      ranks > 1 ? fmt::format(", {}/s", as_size(transfer.bytes_per_second)) : "";
  return fmt::format("{} of {}: {}{}\n", transfer.what,
                     as_size(static_cast<double>(transfer.bytes)),
                     transfer.wrong_values == 0 ? "correct" : "WRONG", speed);
}

std::string findings_text(const std::vector<Finding>& findings) {
  constexpr std::array kLabels{"note", "warning", "PROBLEM"};
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("{}: {}\n{}", kLabels.at(static_cast<size_t>(finding.weight)),
                        printable(finding.what), wrapped(printable(finding.remedy), "    "));
  }
  return text;
}

}  // namespace

void run_doctor(Communicator& ranks) {
  // Each part is shown before the next test starts, in case that one hangs.
  const auto say = [&](const std::string& text) {
    if (ranks.is_root()) print(text);
  };
  const Facts facts = doctor::gather_facts(ranks);
  say(versions_text(facts) + ranks_table(facts));

  std::vector<Transfer> transfers;
  const auto record = [&](Transfer transfer) {
    say(transfer_text(transfers.emplace_back(std::move(transfer)), ranks.size()));
  };
  if (ranks.size() > 1) {
    record(doctor::test_all_reduce(*BackendChoice("cpu", ranks).open(1), ranks));
    record(doctor::test_send_and_receive(ranks));
  }
  if (doctor::can_use_gpus(facts)) {
    const std::unique_ptr<Backend> backend = BackendChoice("cuda", ranks).open(1);
    say(fmt::format("back end: {}\n", backend->description()));
    record(doctor::test_all_reduce(*backend, ranks));
    backend->finish();
  }
  if (!ranks.is_root()) return;

  const std::vector<Finding> findings = doctor::judge(facts, transfers);
  const auto count = [&](Finding::Weight weight) {
    return std::ranges::count_if(findings,
                                 [&](const Finding& finding) { return finding.weight == weight; });
  };
  print((transfers.empty() ? "" : "\n") + findings_text(findings));
  if (const auto problems = count(Finding::Weight::problem); problems > 0) {
    throw SystemError("doctor found {}", plural(problems, "problem"));
  }
  const auto warnings = count(Finding::Weight::warning);
  print(warnings == 0 ? "\nNo problems.\n"
                      : fmt::format("\nNo problems, and {}.\n", plural(warnings, "warning")));
}

}  // namespace scpipe
