scpipe_layer(scpipe_pipeline)
scpipe_precompile(scpipe_pipeline)
target_link_libraries(scpipe_pipeline PUBLIC scpipe_io scpipe_kernels PRIVATE spdlog::spdlog yaml-cpp::yaml-cpp deps::pcre2)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
file(GLOB page_sources CONFIGURE_DEPENDS ${page}/*.html ${page}/*.css ${page}/*.js)
add_custom_command(OUTPUT page_template.cpp
  COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DOUTPUT=page_template.cpp -P ${embed}
  DEPENDS ${page_sources} ${embed}
  VERBATIM)
target_sources(scpipe_pipeline PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
