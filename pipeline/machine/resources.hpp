#pragma once

#include <cstdint>

#include "core/communicator.hpp"
#include "pipeline/config/config.hpp"

namespace scpipe {

// Collective. Returns this rank's number of threads. Unless the binding is to be kept, it is first
// widened within the cores that the launcher itself may use. Without a launcher, or under srun, the
// binding stays.
int claim_cores(const ResourceConfig& resources, Communicator& ranks);

// The bytes that this rank may use. A share is of what is free now, divided among the node's ranks.
int64_t host_memory_limit(const ResourceConfig& resources, Communicator& ranks);

// Whether the folder's files take memory, as on tmpfs.
bool is_in_memory(const std::filesystem::path& folder);

// Of this process.
int64_t resident_bytes();
int64_t peak_resident_bytes();

}  // namespace scpipe
