scpipe_layer(scpipe_io)
scpipe_precompile(scpipe_io)
target_link_libraries(scpipe_io PUBLIC scpipe_core PRIVATE HDF5::HDF5 deps::parquet deps::arrow deps::deflate deps::zlib
  $<TARGET_NAME_IF_EXISTS:deps::iconv>)
