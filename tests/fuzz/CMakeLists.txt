# Only `./dev fuzz` builds this, with Clang. Under another compiler it tells clang-tidy the flags.
set(native "${PROJECT_SOURCE_DIR}/viewer/native")
add_executable(decoder_fuzzer EXCLUDE_FROM_ALL decoder_fuzzer.cpp)
target_include_directories(decoder_fuzzer PRIVATE "${native}")
target_link_libraries(decoder_fuzzer PRIVATE trace_format)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  file(GLOB table_sources CONFIGURE_DEPENDS "${native}/storage/*.cpp" "${native}/tables/*.cpp")
  set_source_files_properties(${table_sources} PROPERTIES UNITY_GROUP tables)
  set_target_properties(decoder_fuzzer PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_sources(decoder_fuzzer PRIVATE ${table_sources}
    "${native}/decode/chunk_reader.cpp" "${native}/decode/decoder.cpp")
  # Sums wrap, as they do in the viewer.
  target_compile_options(decoder_fuzzer PRIVATE
    ${sanitize} -fwrapv -fno-sanitize=signed-integer-overflow -O1 -g -UNDEBUG -D_GLIBCXX_ASSERTIONS)
  target_link_options(decoder_fuzzer PRIVATE ${sanitize})
endif()
