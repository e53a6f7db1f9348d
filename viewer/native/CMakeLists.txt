find_header(LIBDW_INCLUDE_DIR elfutils/libdw.h libdw-dev)
find_library(LIBDW dw REQUIRED)
find_library(LIBELF elf REQUIRED)
find_package(Threads REQUIRED)

# These are compiled as one unit, so that the steps that each row goes through can be inlined into
# each other. Names in their anonymous namespaces must therefore differ.
file(GLOB table_sources CONFIGURE_DEPENDS replay/*.cpp storage/*.cpp tables/*.cpp)
set_source_files_properties(${table_sources} PROPERTIES UNITY_GROUP tables)
file(GLOB sources CONFIGURE_DEPENDS *.cpp decode/*.cpp dwarf/*.cpp perfetto/*.cpp)
add_library(xfertrace_viewer MODULE ${sources} ${table_sources})
set_target_properties(xfertrace_viewer PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
# A trace's addresses and shapes can be anything, so sums of them must be allowed to wrap.
target_compile_options(xfertrace_viewer PRIVATE -fwrapv -fno-math-errno)
# A wide load of numbers that were just stored one by one stalls, and rows are made that way.
target_compile_options(xfertrace_viewer PRIVATE -fno-tree-slp-vectorize)
target_include_directories(xfertrace_viewer PRIVATE .)
target_include_directories(xfertrace_viewer SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
target_link_libraries(xfertrace_viewer PRIVATE trace_format Threads::Threads ${LIBDW} ${LIBELF})
# Only the archive has the demangler that can be stopped. All else comes from the shared library.
if(NOT CMAKE_MODULE_LINKER_FLAGS MATCHES "-static-libstdc")
  target_link_libraries(xfertrace_viewer PRIVATE -l:libstdc++.so -l:libstdc++.a)
  target_link_options(xfertrace_viewer PRIVATE LINKER:--exclude-libs,libstdc++.a)
endif()

# `run` asks this on every rank of a job, where the viewer's own dependencies may be missing.
set(interpose "${PROJECT_SOURCE_DIR}/interpose")
add_library(xfertrace_launcher MODULE
  launcher/launcher_api.cpp "${interpose}/record/launcher.cpp" "${interpose}/record/ancestry.cpp")
set_target_properties(xfertrace_launcher PROPERTIES UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(xfertrace_launcher PRIVATE "${interpose}")
# The traced program's LD_LIBRARY_PATH, which `run` has too, may lead to an older libstdc++.
target_link_options(xfertrace_launcher PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--gc-sections,--exclude-libs,ALL)
target_link_libraries(xfertrace_launcher PRIVATE Threads::Threads)

install(TARGETS xfertrace_viewer xfertrace_launcher LIBRARY DESTINATION ${XFERTRACE_INSTALL_DIR})
