file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(scpipe_tests ${sources})
target_link_libraries(scpipe_tests PRIVATE scpipe_commands doctest::doctest HDF5::HDF5 deps::deflate)
scpipe_precompile(scpipe_tests)
set_target_properties(scpipe_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME units COMMAND scpipe_tests)
set_source_files_properties(pipeline/registry_test.cpp PROPERTIES COMPILE_DEFINITIONS
  SCPIPE_DOCS="${PROJECT_SOURCE_DIR}/docs")
