#pragma once

#include "core/communicator.hpp"

namespace scpipe {

// Collective. Prints what the ranks have, tests their links, and gives a remedy for each fault. A
// fault that can make a run fail ends in a SystemError.
void run_doctor(Communicator& ranks);

}  // namespace scpipe
