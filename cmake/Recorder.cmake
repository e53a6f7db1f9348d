include(CudaHeaders)
find_header(OPENCL_INCLUDE_DIR CL/cl_layer.h opencl-c-headers)
find_package(Threads REQUIRED)

# This is a function because the tests build the recorder again, with sanitizers.
function(add_recorder name)
  set(interpose "${PROJECT_SOURCE_DIR}/interpose")
  set(cupti "${PROJECT_SOURCE_DIR}/cupti")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${interpose}/*.cpp" "${cupti}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/interpose/check/[^/]*$")
  add_library(${name} SHARED ${sources})

  # A unity build lets the hot path be inlined across files, and takes a fraction of the time. The
  # two hook tables are compiled apart, as they define macros that other files must not see.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_source_files_properties("${interpose}/cuda/hooks.cpp" "${interpose}/opencl/hooks.cpp"
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

  target_include_directories(${name} PRIVATE "${interpose}" "${cupti}")
  target_include_directories(${name} SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR} ${CUDA_HEADERS_DIRS})
  target_compile_definitions(${name} PRIVATE
    XFERTRACE_VERSION="${PROJECT_VERSION}"
    CL_TARGET_OPENCL_VERSION=300
    CL_USE_DEPRECATED_OPENCL_1_0_APIS CL_USE_DEPRECATED_OPENCL_1_1_APIS
    CL_USE_DEPRECATED_OPENCL_1_2_APIS CL_USE_DEPRECATED_OPENCL_2_0_APIS)

  # The general TLS model may call malloc, and costs a function call on each access.
  target_compile_options(${name} PRIVATE -ftls-model=initial-exec -fasynchronous-unwind-tables)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O2>)

  # libstdc++ is linked statically, so that the recorder needs only glibc. A traced program such as
  # MATLAB may bring its own, older libstdc++.
  set(exports "${interpose}/loader/exports.map")
  target_link_options(${name} PRIVATE
    -static-libstdc++ -static-libgcc "LINKER:--version-script=${exports}"
    LINKER:--gc-sections,--no-undefined,--build-id,-Bsymbolic,-z,nodelete)
  set_property(TARGET ${name} PROPERTY LINK_DEPENDS "${exports}")
  target_link_libraries(${name} PRIVATE trace_format Threads::Threads ${CMAKE_DL_LIBS})
endfunction()
