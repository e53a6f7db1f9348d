add_executable(xfertrace_supervisor main.cpp plan.cpp process.cpp program.cpp signal_relay.cpp
  viewer.cpp)
set_target_properties(xfertrace_supervisor PROPERTIES OUTPUT_NAME xfertrace UNITY_BUILD ON)
add_executable(signal-witness witness.cpp)

foreach(target IN ITEMS xfertrace_supervisor signal-witness)
  # They need glibc alone. auditwheel would otherwise put a Python script in the command's place.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
  install(TARGETS ${target} RUNTIME DESTINATION ${XFERTRACE_INSTALL_DIR})
endforeach()

# The copy in the package serves `python -m xfertrace run`, which cannot know where scripts went.
if(SKBUILD)
  install(TARGETS xfertrace_supervisor RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
endif()
