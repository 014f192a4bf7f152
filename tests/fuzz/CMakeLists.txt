file(GLOB headers CONFIGURE_DEPENDS *.hpp ${PROJECT_SOURCE_DIR}/src/resp/*.hpp ${PROJECT_SOURCE_DIR}/src/io/bytes.hpp)

# Builds NAME.cpp with the given files of src into NAME_fuzzer, and adds a short seeded run as a test.
function(add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE sources)
  list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
  add_custom_command(
    OUTPUT ${name}_fuzzer
    COMMAND ${KEYFAN_FUZZ_COMPILER} -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
            -D_GLIBCXX_ASSERTIONS -I${PROJECT_SOURCE_DIR}/src ${sources} -o ${name}_fuzzer
    DEPENDS ${sources} ${headers})
  add_custom_target(fuzz_${name} ALL DEPENDS ${name}_fuzzer)
  add_test(NAME fuzz:${name} COMMAND ${CMAKE_CURRENT_BINARY_DIR}/${name}_fuzzer -seed=1 -runs=30000 -max_len=256
                                     -dict=${CMAKE_CURRENT_SOURCE_DIR}/resp.dict)
  # Never built: it gives clang-tidy the file's flags.
  add_library(${name}_flags OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(${name}_flags PRIVATE ${PROJECT_SOURCE_DIR}/src)
endfunction()

add_fuzzer(request_parser resp/request_parser.cpp resp/writer.cpp io/bytes.cpp)
add_fuzzer(framer resp/framer.cpp)
