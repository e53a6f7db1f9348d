include(CudaHeaders)
find_header(OPENCL_INCLUDE_DIR CL/cl_layer.h opencl-c-headers)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ../cupti/*.cpp)
list(FILTER sources EXCLUDE REGEX "/interpose/check/[^/]*$")
add_library(xfertrace SHARED ${sources})
target_include_directories(xfertrace PRIVATE . ../cupti)
target_include_directories(xfertrace SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR} ${CUDA_HEADERS_DIRS})
target_compile_definitions(xfertrace PRIVATE
  XFERTRACE_VERSION="${PROJECT_VERSION}"
  CL_TARGET_OPENCL_VERSION=300
  CL_USE_DEPRECATED_OPENCL_1_0_APIS CL_USE_DEPRECATED_OPENCL_1_1_APIS
  CL_USE_DEPRECATED_OPENCL_1_2_APIS CL_USE_DEPRECATED_OPENCL_2_0_APIS)

# The general TLS model may call malloc, and costs a function call on each access.
target_compile_options(xfertrace PRIVATE -ftls-model=initial-exec -fasynchronous-unwind-tables)

# A host such as MATLAB brings its own, older libstdc++, so the library needs glibc alone.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/loader/exports.map")
target_link_options(xfertrace PRIVATE
  -static-libstdc++ -static-libgcc "LINKER:--version-script=${exports}"
  LINKER:--gc-sections,--no-undefined,--build-id,-Bsymbolic,-z,nodelete)
set_property(TARGET xfertrace PROPERTY LINK_DEPENDS "${exports}")
target_link_libraries(xfertrace PRIVATE trace_format Threads::Threads ${CMAKE_DL_LIBS})

add_library(xfertrace_check MODULE check/allocator.cpp)
target_include_directories(xfertrace_check PRIVATE .)
target_compile_options(xfertrace_check PRIVATE -ftls-model=initial-exec -fvisibility=hidden -fno-exceptions)
target_link_options(xfertrace_check PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--build-id)
target_link_libraries(xfertrace_check PRIVATE ${CMAKE_DL_LIBS})

install(TARGETS xfertrace xfertrace_check LIBRARY DESTINATION ${XFERTRACE_INSTALL_DIR})
install(FILES include/xfertrace.h DESTINATION ${XFERTRACE_INCLUDE_DIR})
