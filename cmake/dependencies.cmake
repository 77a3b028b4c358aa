# Finds the libraries, and downloads nothing. They all come from SCPIPE_CONDA_PREFIX if that is set;
# otherwise from CMAKE_PREFIX_PATH and the system, then from the pyarrow wheel and .offline/.
include(${CMAKE_CURRENT_LIST_DIR}/pyarrow.cmake)

# Defines `target` from one header and one library. Further arguments are folders to try last.
function(scpipe_find_library target header library)
  # Site modules often announce a library only through the compiler's variables.
  if(NOT SCPIPE_CONDA_PREFIX)
    set(include_hints HINTS ENV CPATH ENV CPLUS_INCLUDE_PATH)
    set(library_hints HINTS ENV LIBRARY_PATH)
  endif()
  find_path(${library}_INCLUDE_DIR ${header} ${include_hints} PATHS ${ARGN}
    PATH_SUFFIXES include openblas openblas-pthread)
  find_library(${library}_LIBRARY ${library} ${library_hints} PATHS ${ARGN} PATH_SUFFIXES lib)
  if(NOT ${library}_INCLUDE_DIR OR NOT ${library}_LIBRARY)
    message(FATAL_ERROR "lib${library} or its header ${header} was not found. Run `make setup`, "
      "or add its prefix to CMAKE_PREFIX_PATH. For a machine with no network, see docs/install.md.")
  endif()
  add_library(${target} UNKNOWN IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION ${${library}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${library}_INCLUDE_DIR})
endfunction()

# A function, so that its narrowed search doesn't hide the CUDA toolkit from kernels/.
function(scpipe_find_dependencies)
  if(SCPIPE_CONDA_PREFIX)
    set(CMAKE_PREFIX_PATH ${SCPIPE_CONDA_PREFIX})
    set(CMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH OFF)
    set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
    set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
    set(CMAKE_FIND_USE_PACKAGE_REGISTRY OFF)
    set(MPI_HOME ${SCPIPE_CONDA_PREFIX})
    set(HDF5_ROOT ${SCPIPE_CONDA_PREFIX})
  else()
    scpipe_use_pyarrow_unless_arrow_is_installed()
    set(staged ${PROJECT_SOURCE_DIR}/.offline)
  endif()

  # With no network interface up, Open MPI's mpicc prints a warning that FindMPI takes for flags.
  set(ENV{OMPI_MCA_if} ^posix_ipv4)
  find_package(MPI REQUIRED COMPONENTS C)
  if(SCPIPE_CONDA_PREFIX)  # Its flags would put the environment first in the installed run path.
    set_property(TARGET MPI::MPI_C PROPERTY INTERFACE_LINK_OPTIONS LINKER:--allow-shlib-undefined)
  endif()
  find_package(HDF5 REQUIRED COMPONENTS C)
  find_package(fmt 9 REQUIRED)
  find_package(spdlog REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json 3.9 REQUIRED)
  find_package(yaml-cpp REQUIRED)
  if(NOT TARGET yaml-cpp::yaml-cpp)  # Before 0.8 the target has no namespace.
    add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
  endif()
  if(SCPIPE_TESTS)
    find_package(doctest REQUIRED)
  endif()

  scpipe_find_library(deps::arrow arrow/api.h arrow)
  scpipe_find_library(deps::parquet parquet/api/reader.h parquet)
  scpipe_find_library(deps::openblas openblas_config.h openblas)
  scpipe_find_library(deps::lapacke lapacke.h lapacke)
  scpipe_find_library(deps::deflate libdeflate.h deflate ${staged})
  scpipe_find_library(deps::blosc blosc.h blosc ${staged})
  scpipe_find_library(deps::archive archive.h archive ${staged})
  scpipe_find_library(deps::zlib zlib.h z)
  scpipe_find_library(deps::pcre2 pcre2.h pcre2-8 ${staged})
  find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp PATHS ${staged}
    PATH_SUFFIXES include REQUIRED)
  if(SCPIPE_CONDA_PREFIX)  # Its iconv.h hides that of the C library.
    scpipe_find_library(deps::iconv iconv.h iconv)
  endif()

  set(linked ${MPI_C_LIBRARIES} ${HDF5_C_LIBRARIES})
  foreach(library arrow parquet openblas lapacke deflate blosc archive z pcre2-8)
    list(APPEND linked ${${library}_LIBRARY})
  endforeach()
  foreach(target fmt::fmt spdlog::spdlog yaml-cpp::yaml-cpp hdf5-shared)
    if(TARGET ${target})
      get_target_property(library ${target} LOCATION)
      list(APPEND linked ${library})
    endif()
  endforeach()
  set(linked_libraries ${linked} PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
scpipe_find_dependencies()

# SCPIPE_LIBRARY_FOLDERS are those that the loader wouldn't search unasked.
if(SCPIPE_CONDA_PREFIX)
  # conda's libraries need its libstdc++, which is newer than the compiler's.
  link_directories(${SCPIPE_CONDA_PREFIX}/lib)
  set(SCPIPE_LIBRARY_FOLDERS ${SCPIPE_CONDA_PREFIX}/lib)
  message(STATUS "Libraries: the conda environment ${SCPIPE_CONDA_PREFIX}")
else()
  # CMake leaves folders on LIBRARY_PATH out of the run path, which would tie the program to the
  # modules being loaded.
  foreach(library IN LISTS linked_libraries)
    cmake_path(GET library PARENT_PATH folder)
    if(IS_ABSOLUTE "${folder}" AND NOT folder MATCHES "^(/usr)?/lib(64)?(/[^/]*-linux-gnu)?$")
      list(APPEND SCPIPE_LIBRARY_FOLDERS ${folder})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES SCPIPE_LIBRARY_FOLDERS)
  list(APPEND CMAKE_BUILD_RPATH ${SCPIPE_LIBRARY_FOLDERS})
  message(STATUS "Libraries: the system's, with ${arrow_LIBRARY} and ${deflate_LIBRARY}")
endif()
