#pragma once

#include <functional>

#include "core/communicator.hpp"

namespace scpipe {

// Runs `job` on every rank of the launch (one, without a launcher) and returns 0 when all are done.
// An exception, SIGINT, SIGTERM or SIGHUP on any rank instead ends every rank at once, wherever it
// is: one message is logged, the Context's leftovers are removed, and the processes exit with
// status 2 after a UserError, else 1. Call it once, before any thread is started.
int run_on_all_ranks(const std::function<void(Communicator&)>& job);

}  // namespace scpipe
