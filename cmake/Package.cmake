# Installs the package that `find_package(xfertrace)` finds. Its one target, xfertrace::xfertrace,
# gives xfertrace.h. The recorder is preloaded and never linked, so it is no part of the target.
include(CMakePackageConfigHelpers)

add_library(xfertrace_header INTERFACE)
set_target_properties(xfertrace_header PROPERTIES EXPORT_NAME xfertrace)
target_include_directories(xfertrace_header INTERFACE "$<INSTALL_INTERFACE:${XFERTRACE_INCLUDE_DIR}>")
target_link_libraries(xfertrace_header INTERFACE ${CMAKE_DL_LIBS})

set(destination "${XFERTRACE_INSTALL_DIR}/cmake/xfertrace")
set(version_file "${PROJECT_BINARY_DIR}/xfertraceConfigVersion.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(TARGETS xfertrace_header EXPORT xfertrace)
install(EXPORT xfertrace NAMESPACE xfertrace:: FILE xfertraceConfig.cmake DESTINATION "${destination}")
install(FILES "${version_file}" DESTINATION "${destination}")

# A wheel carries the licences in its metadata, so only a plain CMake install needs them here.
if(NOT SKBUILD)
  install(FILES LICENSE NOTICE.md TYPE DOC)
  install(DIRECTORY licenses TYPE DOC)
endif()
