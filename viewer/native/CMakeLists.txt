find_header(LIBDW_INCLUDE_DIR elfutils/libdw.h libdw-dev)
find_library(LIBDW dw REQUIRED)
find_library(LIBELF elf REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(xfertrace_viewer MODULE ${sources})
target_include_directories(xfertrace_viewer SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
target_link_libraries(xfertrace_viewer PRIVATE trace_format ${LIBDW} ${LIBELF})

install(TARGETS xfertrace_viewer LIBRARY DESTINATION ${XFERTRACE_INSTALL_DIR})
