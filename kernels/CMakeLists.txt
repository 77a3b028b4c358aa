file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB cpu_sources CONFIGURE_DEPENDS backend/cpu/*.cpp */cpu.cpp)
list(FILTER sources EXCLUDE REGEX "/(no_cuda|cuda/[^/]*)\\.cpp$")
add_library(scpipe_kernels STATIC ${sources})
target_link_libraries(scpipe_kernels PUBLIC scpipe_core PRIVATE deps::lapacke deps::openblas)
target_include_directories(scpipe_kernels SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
scpipe_compile_by_folder(scpipe_kernels)
# None of these flags changes a result; all let more loops vectorise.
set_source_files_properties(${cpu_sources} PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno;$<$<CONFIG:Release>:-O3>")

set_source_files_properties(neighbors/cpu_screen.cpp PROPERTIES
  COMPILE_OPTIONS "-ffp-contract=fast;-fopenmp-simd;$<$<CONFIG:Release>:-O3>")

if(SCPIPE_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT SCPIPE_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "scpipe: building for CPUs only (no nvcc, or SCPIPE_CUDA is off)")
  target_sources(scpipe_kernels PRIVATE backend/no_cuda.cpp)
  return()
endif()

find_package(CUDAToolkit 12 REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} $ENV{NCCL_HOME}/include)
if(NOT NCCL_INCLUDE_DIR)
  message(FATAL_ERROR "nvcc was found but nccl.h was not: install NCCL, set NCCL_HOME, or "
    "configure with -DSCPIPE_CUDA=OFF")
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code from the T4 on, since a driver that is older than the toolkit can't compile its
  # PTX. That is there for cards to come.
  set(architectures 75 80-real 90-real)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU architectures")
endif()
enable_language(CUDA)
message(STATUS "scpipe: building with CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

# The runtime is linked statically and the rest is loaded on demand, so the program starts anywhere.
file(GLOB cuda_sources CONFIGURE_DEPENDS backend/cuda/*.cpp backend/cuda/*.cu */gpu.cu)
add_library(scpipe_cuda OBJECT ${cuda_sources})
scpipe_compile_by_folder(scpipe_cuda)
file(GLOB families */gpu.cu)
set_source_files_properties(${families} PROPERTIES UNITY_GROUP families)
set_target_properties(scpipe_cuda PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON)
target_link_libraries(scpipe_cuda PRIVATE scpipe_core CUDA::cudart_static)
target_include_directories(scpipe_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
get_filename_component(nccl_prefix ${NCCL_INCLUDE_DIR} DIRECTORY)
set_source_files_properties(backend/cuda/shared_library.cpp PROPERTIES COMPILE_DEFINITIONS
  "SCPIPE_CUDA_LIBRARY_FOLDERS=\"${CUDAToolkit_LIBRARY_DIR}\",\"${nccl_prefix}/lib\"")
if(SCPIPE_WERROR)
  target_compile_options(scpipe_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()
target_compile_definitions(scpipe_cuda PRIVATE SCPIPE_WITH_CUDA)
target_compile_definitions(scpipe_kernels PUBLIC SCPIPE_WITH_CUDA)
target_sources(scpipe_kernels PRIVATE $<TARGET_OBJECTS:scpipe_cuda>)
target_link_libraries(scpipe_kernels PRIVATE $<LINK_ONLY:CUDA::cudart_static> ${CMAKE_DL_LIBS})
