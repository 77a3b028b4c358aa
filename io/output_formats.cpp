#include "io/output_formats.hpp"

#include "io/files/targets.hpp"
#include "io/zarr/writer/store_sink.hpp"

namespace scpipe::output {

AnnDataWriter writer_for(StagedFiles files, WriteOptions options, Communicator& ranks) {
  const std::filesystem::path path = files.shown(0);
  if (names_a_store(path))
    return {zarr::store_sink(files, options.gzip, options.threads, ranks), ranks};
  const bool is_mudata = path.extension() == ".h5mu";
  // mudata looks for this at the file's start.
  if (is_mudata) options.preface = "MuData (format-version=0.1.0;creator=scpipe)";
  AnnDataWriter writer(hdf5_sink(files, std::move(options), ranks), ranks);
  if (is_mudata) writer.write_as_mudata();
  return writer;
}

}  // namespace scpipe::output
