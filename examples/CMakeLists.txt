include(Programs)
add_opencl_program(heat_opencl heat_opencl.cpp)
add_cuda_program(heat_cuda heat.cu)
add_cuda_program(frames frames.cu)
add_openacc_program(ocean ocean.f90)
add_opencl_program(out_of_resources out_of_resources.cpp)

add_executable(mex_host mex/host.cpp)
target_compile_options(mex_host PRIVATE -g -O2)
target_link_libraries(mex_host PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(mex_host PROPERTIES ENABLE_EXPORTS ON)

# The toolkit's stub has the driver's name, so the plugin finds the real one when it runs.
list(TRANSFORM CUDA_HEADERS_DIRS APPEND /../lib64/stubs OUTPUT_VARIABLE stub_directories)
find_library(CUDA_STUB cuda PATHS ${stub_directories} NO_DEFAULT_PATH)
if(CUDA_STUB OR XFERTRACE_TESTS)
  add_library(fetch_volume MODULE mex/fetch_volume.cpp)
  target_compile_options(fetch_volume PRIVATE -g -O2)
  target_include_directories(fetch_volume SYSTEM PRIVATE ${CUDA_HEADERS_DIRS})
  target_link_libraries(fetch_volume PRIVATE "$<IF:$<BOOL:${CUDA_STUB}>,${CUDA_STUB},cuda>")
  set_target_properties(fetch_volume PROPERTIES PREFIX "" SUFFIX .mex SKIP_BUILD_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endif()
