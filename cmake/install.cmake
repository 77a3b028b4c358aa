# `cmake --install` and CPack. Libraries that set-up put in .deps/ are copied to lib/scpipe/, so the
# installed program needs nothing of the checkout. Those of the system and of site modules stay put.
option(SCPIPE_BUNDLE "Install the libraries that come from .deps/ with the program" ON)

install(TARGETS scpipe RUNTIME DESTINATION bin)
install(DIRECTORY configs data DESTINATION share/scpipe)
install(DIRECTORY docs DESTINATION share/doc/scpipe)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION share/doc/scpipe)

set(run_path ${SCPIPE_LIBRARY_FOLDERS})
if(SCPIPE_BUNDLE AND EXISTS ${PROJECT_SOURCE_DIR}/.deps)
  file(REAL_PATH ${PROJECT_SOURCE_DIR}/.deps own_libraries)
  foreach(folder IN LISTS SCPIPE_LIBRARY_FOLDERS)
    file(REAL_PATH ${folder} real)
    cmake_path(IS_PREFIX own_libraries ${real} is_own)
    if(is_own)
      list(REMOVE_ITEM run_path ${folder})
    endif()
  endforeach()
  list(PREPEND run_path "$ORIGIN/../lib/scpipe/lib")
  install(CODE "
    set(program [[$<TARGET_FILE:scpipe>]])
    set(own [[${own_libraries}]])
    set(launcher [[${PROJECT_SOURCE_DIR}/packaging/scpipe-mpirun]])
    include([[${CMAKE_CURRENT_LIST_DIR}/bundle.cmake]])")
endif()
set_target_properties(scpipe PROPERTIES INSTALL_RPATH "${run_path}")

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME scpipe-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Single-cell analysis, from counts to clusters")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
