cmake_minimum_required(VERSION 3.22)

# Full debug information and -O3 cost build time and buy little here.
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1" CACHE STRING "Flags of the Debug build")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of the Release build")

project(keyfan VERSION 0.1.0 LANGUAGES CXX)

option(KEYFAN_TESTS "Build the tests" OFF)
option(KEYFAN_SANITIZE "Build with ASan and UBSan" OFF)
option(KEYFAN_TSAN "Build with TSan" OFF)
option(KEYFAN_PRECOMPILE "Precompile the common headers of libraries" OFF)
option(KEYFAN_WERROR "Treat warnings in src as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/libraries.cmake)

if(KEYFAN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # Checks as calls, not inline, compile a quarter faster.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
elseif(KEYFAN_TSAN)
  # GCC warns that TSan does not see Asio's fences.
  add_compile_options(-fsanitize=thread $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=thread)
endif()

# Parsing these takes about half the time of an unoptimised build.
set(standard_headers <algorithm> <any> <array> <atomic> <charconv> <chrono> <coroutine> <functional> <list> <map>
                     <memory> <optional> <set> <span> <string> <unordered_map> <vector>)
if(KEYFAN_PRECOMPILE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # Clang would refuse a precompiled header that comes from ccache, for its dates.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

include(cmake/lua.cmake)
include(cmake/page.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/app/cli/[^/]*$")
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/app/cli/*.cpp)

add_library(keyfan_core STATIC ${sources})
target_include_directories(keyfan_core PUBLIC src)
target_link_libraries(keyfan_core PUBLIC Boost::headers spdlog::spdlog PkgConfig::LIBS Threads::Threads)
embed_lua(keyfan_core)
embed_page()

if(KEYFAN_PRECOMPILE)
  target_precompile_headers(keyfan_core PRIVATE ${standard_headers})
endif()

add_executable(keyfan ${cli_sources})
target_link_libraries(keyfan PRIVATE keyfan_core CLI11::CLI11)
set_source_files_properties(src/app/cli/main.cpp PROPERTIES COMPILE_DEFINITIONS KEYFAN_VERSION="${PROJECT_VERSION}")

foreach(target keyfan_core keyfan)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                                           -Wno-missing-field-initializers $<$<BOOL:${KEYFAN_WERROR}>:-Werror>)
endforeach()

include(cmake/install.cmake)
include(cmake/deb.cmake)

if(KEYFAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
