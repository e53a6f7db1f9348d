# Turns proto/trace.proto into two C++ headers, so that building needs neither protoc nor Python:
#   trace_fields.h      field numbers and enums, for the recorder
#   trace_descriptor.h  every field's name and type, for the viewer's decoder
# tests/format/test_format.py checks the result against the official protobuf library.
function(generate_schema proto directory)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${proto}")
  file(READ "${proto}" text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REPLACE ";" "" text "${text}")
  string(REPLACE "\n" ";" lines "${text}")

  foreach(line IN LISTS lines)
    string(STRIP "${line}" line)
    if(line MATCHES "^message ([A-Za-z]+) {$")
      set(message "${CMAKE_MATCH_1}")
      set(numbers "")
      string(APPEND types "struct ${message} {\n")
    elseif(line MATCHES "^enum ([A-Za-z]+) {$")
      set(enum "${CMAKE_MATCH_1}")
      string(APPEND types "enum class ${enum} : uint8_t {\n")
    elseif(enum AND line MATCHES "^([A-Za-z_]+) = ([0-9]+)$")
      string(APPEND types "  ${line},\n")
      string(APPEND values "  {\"${message}\", \"${enum}\", \"${CMAKE_MATCH_1}\", ${CMAKE_MATCH_2}},\n")
    elseif(message AND line MATCHES "^(repeated )?([A-Za-z0-9.]+) ([a-z_]+) = ([0-9]+)$")
      set(repeated false)
      if(CMAKE_MATCH_1)
        set(repeated true)
      endif()
      string(APPEND numbers "  ${CMAKE_MATCH_3} = ${CMAKE_MATCH_4},\n")
      string(APPEND fields
        "  {\"${message}\", \"${CMAKE_MATCH_2}\", \"${CMAKE_MATCH_3}\", ${CMAKE_MATCH_4}, ${repeated}},\n")
    elseif(enum AND line STREQUAL "}")
      string(APPEND types "};\n")
      unset(enum)
    elseif(message AND line STREQUAL "}")
      string(APPEND types "enum class Field : uint32_t {\n${numbers}};\n};\n")
      unset(message)
    elseif(NOT line MATCHES "^(syntax .*|package .*)?$")
      message(FATAL_ERROR "${proto}: cannot read the line '${line}'")
    endif()
  endforeach()

  set(head "// Generated from proto/trace.proto.\n#pragma once\n#include <cstdint>\n")
  file(CONFIGURE OUTPUT "${directory}/trace_fields.h" @ONLY CONTENT
    "@head@namespace xfertrace::pb {\n@types@}\n")
  file(CONFIGURE OUTPUT "${directory}/trace_descriptor.h" @ONLY CONTENT [[
@head@#include <string_view>
namespace xfertrace::pb {
struct FieldDescriptor { std::string_view message, type, name; uint32_t number; bool repeated; };
struct EnumValue { std::string_view message, type, name; uint64_t number; };
inline constexpr FieldDescriptor kFields[] = {
@fields@};
inline constexpr EnumValue kEnumValues[] = {
@values@};
}
]])
endfunction()
