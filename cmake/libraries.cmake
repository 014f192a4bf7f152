# Finds what the build needs, and names all that is missing in one message.
set(missing "")
macro(note_unless found what)
  if(NOT ${found})
    string(APPEND missing "\n  ${what}")
  endif()
endmacro()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12
   OR CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  string(APPEND missing "\n  GCC 12 or Clang 16; this compiler is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
                        " (set CXX, and use a new build folder)")
endif()

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG QUIET)
note_unless(Boost_FOUND "Boost 1.81 (Debian 12: libboost1.81-dev)")
find_package(spdlog 1.10 QUIET)
note_unless(spdlog_FOUND "spdlog 1.10 (libspdlog-dev)")
find_package(CLI11 2.1 QUIET)
note_unless(CLI11_FOUND "CLI11 2.1 (libcli11-dev)")
find_package(PkgConfig QUIET)
note_unless(PKG_CONFIG_FOUND "pkg-config, which finds the next four")
if(PKG_CONFIG_FOUND)
  pkg_check_modules(hiredis QUIET hiredis>=0.14)
  pkg_check_modules(openssl QUIET libssl>=3.0)
  pkg_check_modules(xxhash QUIET libxxhash>=0.8)
  pkg_check_modules(yaml QUIET yaml-cpp>=0.7)
endif()
note_unless(hiredis_FOUND "hiredis 0.14 (libhiredis-dev)")
note_unless(openssl_FOUND "OpenSSL 3.0 (libssl-dev)")
note_unless(xxhash_FOUND "xxHash 0.8 (libxxhash-dev)")
note_unless(yaml_FOUND "yaml-cpp 0.7 (libyaml-cpp-dev)")
if(KEYFAN_TESTS)
  # With a version, find_package would take only that major one.
  find_package(Catch2 QUIET)
  note_unless(Catch2_FOUND "Catch2 2.13 or 3 (catch2)")
endif()

if(missing)
  message(FATAL_ERROR "Install these, in the version given or a later one and with their headers:${missing}\n"
                      "On Debian 12, ./dev build does that. CMAKE_PREFIX_PATH names other places to look in.")
endif()
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET hiredis libcrypto libssl libxxhash yaml-cpp)
