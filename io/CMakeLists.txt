scpipe_layer(scpipe_io)
scpipe_precompile(scpipe_io)
target_include_directories(scpipe_io SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(scpipe_io PUBLIC scpipe_core nlohmann_json::nlohmann_json
  PRIVATE HDF5::HDF5 deps::parquet deps::arrow deps::deflate deps::zlib deps::blosc deps::archive
  $<TARGET_NAME_IF_EXISTS:deps::iconv>)
