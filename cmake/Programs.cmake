# Programs to trace, built as users build theirs: optimised, with debug information.
include(CudaHeaders)
find_package(OpenCL REQUIRED)

function(add_opencl_program name)
  add_executable(${name} ${ARGN})
  configure_opencl_program(${name})
endfunction()

function(configure_opencl_program name)
  target_compile_options(${name} PRIVATE -g -O2 -Wno-deprecated-declarations)
  target_compile_definitions(${name} PRIVATE CL_TARGET_OPENCL_VERSION=300)
  target_link_libraries(${name} PRIVATE OpenCL::OpenCL)
endfunction()

# Calls nvcc directly, with only the given flags, so that the program gets nvcc's own defaults, as a
# user's does. Without nvcc, the program is skipped.
function(add_cuda_program name source)
  if(NOT NVCC)
    return()
  endif()
  set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
  add_custom_command(OUTPUT "${program}"
    COMMAND "${NVCC}" -g -O2 -MD -MF "${name}.d" "${source}" -o "${program}" ${ARGN}
    DEPENDS "${source}" DEPFILE "${CMAKE_CURRENT_BINARY_DIR}/${name}.d" VERBATIM)
  add_custom_target(build_${name} ALL DEPENDS "${program}")
endfunction()

# OpenACC and OpenMP programs are built by GCC for NVIDIA GPUs. Without GCC's offload compiler, they
# are skipped.
file(GLOB NVPTX_OFFLOAD /usr/lib*/gcc/*/*/accel/nvptx-none/mkoffload)
find_program(GFORTRAN gfortran)
function(add_offload_program name source)
  if(NOT NVPTX_OFFLOAD OR NOT GFORTRAN)
    return()
  endif()
  set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${name}.modules")
  # -misa is needed because CUDA 13's assembler supports none of the GPUs that GCC targets by
  # default.
  add_custom_command(OUTPUT "${program}"
    COMMAND "${GFORTRAN}" -g -O2 -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80
      -J "${CMAKE_CURRENT_BINARY_DIR}/${name}.modules" -fcf-protection=none -no-pie -static-libgfortran "${source}" -o "${program}" ${ARGN}
    DEPENDS "${source}" VERBATIM)
  add_custom_target(build_${name} ALL DEPENDS "${program}")
endfunction()

function(add_openacc_program name source)
  add_offload_program(${name} ${source} -fopenacc ${ARGN})
endfunction()

function(add_openmp_program name source)
  add_offload_program(${name} ${source} -fopenmp ${ARGN})
endfunction()
