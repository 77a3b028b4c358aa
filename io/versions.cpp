#include "io/versions.hpp"

#include <archive.h>
#include <arrow/config.h>
#include <blosc.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <zlib.h>

#include "io/hdf5/library.hpp"
#include "io/hdf5/storage.hpp"

namespace scpipe {

std::vector<std::string> io_libraries() {
  unsigned major = 0, minor = 0, release = 0;
  const auto lock = hdf5::lock();
  hdf5::checked(H5get_libversion(&major, &minor, &release), "ask for its version");
  return {fmt::format("HDF5 {}.{}.{}", major, minor, release),
          "Arrow " + arrow::GetBuildInfo().version_string,
          fmt::format("libdeflate {}", LIBDEFLATE_VERSION_STRING),
          fmt::format("zlib {}", zlibVersion()),
          fmt::format("Blosc {}", blosc_get_version_string()),
          archive_version_string()};
}

bool reads_chunks_in_parallel() {
  return hdf5::can_list_chunks();
}

}  // namespace scpipe
