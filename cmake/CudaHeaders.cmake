# Sets CUDA_HEADERS_DIRS to the CUDA and CUPTI headers of CUDA 13. Nothing of CUDA's is linked, and
# the library serves CUDA 12 programs too.

function(use_cuda_headers_under root)
  if(CUDA_HEADERS_DIRS OR NOT EXISTS "${root}/include/crt/host_defines.h")
    return()
  endif()
  file(STRINGS "${root}/include/cuda.h" version REGEX "^#define CUDA_VERSION 13[0-9][0-9][0-9]$")
  foreach(cupti IN ITEMS "${root}/include" "${root}/extras/CUPTI/include")
    if(version AND EXISTS "${cupti}/cupti_activity.h")
      set(CUDA_HEADERS_DIRS "${root}/include" "${cupti}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

option(XFERTRACE_USE_TOOLKIT "Take the CUDA headers from an installed toolkit, if there is one" ON)
if(XFERTRACE_USE_TOOLKIT)
  find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  cmake_path(GET NVCC PARENT_PATH nvcc_directory)
  foreach(root IN ITEMS "${CUDAToolkit_ROOT}" "${nvcc_directory}/.." /usr/local/cuda)
    use_cuda_headers_under("${root}")
  endforeach()
endif()

# When pip runs the build, it has installed the NVIDIA packages that pyproject.toml requires, and
# CMAKE_PREFIX_PATH leads to them.
foreach(packages IN LISTS CMAKE_PREFIX_PATH)
  use_cuda_headers_under("${packages}/nvidia/cu13")
endforeach()

set(download "${PROJECT_BINARY_DIR}/cuda-headers")
use_cuda_headers_under("${download}/nvidia/cu13")
if(NOT CUDA_HEADERS_DIRS)
  message(STATUS "No CUDA 13 toolkit: getting NVIDIA's headers from PyPI")
  find_package(Python REQUIRED COMPONENTS Interpreter)
  file(STRINGS "${PROJECT_SOURCE_DIR}/pyproject.toml" packages REGEX "^  \"nvidia-cuda-.*==13")
  string(REGEX REPLACE "[ \",]" "" packages "${packages}")
  execute_process(COMMAND "${Python_EXECUTABLE}" -m pip install --quiet --no-deps
    --disable-pip-version-check --target "${download}" ${packages})
  use_cuda_headers_under("${download}/nvidia/cu13")
endif()

if(NOT CUDA_HEADERS_DIRS)
  message(FATAL_ERROR "The CUDA 13 and CUPTI headers were not found, and pip could not get them. "
    "Install pip, or set CUDAToolkit_ROOT to a CUDA 13 toolkit.")
endif()
message(STATUS "CUDA headers: ${CUDA_HEADERS_DIRS}")
