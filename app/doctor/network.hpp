#pragma once

#include <string>

#include "core/communicator.hpp"
#include "kernels/backend/backend.hpp"

// Collective tests of the links between ranks. Every rank gets the same result.
namespace scpipe::doctor {

struct Transfer {
  std::string what;
  int64_t bytes = 0;
  double bytes_per_second = 0;  // of the slowest rank, in its best round
  int slowest_rank = 0;
  int64_t wrong_values = 0;
};

// Sums known numbers in the back end's memory.
Transfer test_all_reduce(Backend& backend, Communicator& ranks);
// Each of two or more ranks sends a message to the next, which checks it and sends it back.
Transfer test_send_and_receive(Communicator& ranks);

}  // namespace scpipe::doctor
