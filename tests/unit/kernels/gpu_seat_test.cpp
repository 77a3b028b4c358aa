#include <doctest/doctest.h>

#include <vector>

#include "kernels/backend/backend_choice.hpp"

namespace scpipe {

TEST_CASE("NCCL takes a whole card for each rank") {
  std::vector<GpuSeat> seats{{.host = 1, .slot = {0, 7, 0}, .identity = {1}},
                             {.host = 1, .slot = {0, 9, 0}, .identity = {2}},
                             {.host = 2, .slot = {0, 7, 0}, .identity = {3}}};
  CHECK(why_not_nccl(seats).empty());
  SUBCASE("slices of one card, though each has an identity of its own") {
    seats[1].slot = seats[0].slot;
    CHECK(why_not_nccl(seats) == "ranks share a GPU");
  }
  SUBCASE("a slice of each card") {
    seats[2].is_slice = true;
    CHECK(why_not_nccl(seats) == "a rank has a MIG slice");
  }
}

}  // namespace scpipe
