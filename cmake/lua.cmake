# Assembles each src/**/NAME.lua with the files that its `-- imports:` line names, each once and after its own
# imports. The build gets NAME.lua.inc, a string literal that code includes, and NAME.lua, the same text for luacheck.
# Comments and indentation are left out, since some scripts travel with every call.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.20)
  function(assemble name)
    if(name IN_LIST seen)
      return()
    endif()
    list(APPEND seen ${name})
    file(READ "${FROM}/${name}.lua" own)
    if(own MATCHES "^-- imports: ([^\n]*)")
      separate_arguments(imports UNIX_COMMAND "${CMAKE_MATCH_1}")
      foreach(import ${imports})
        assemble(${import})
      endforeach()
    endif()
    set(text "${text}\n${own}" PARENT_SCOPE)
    set(seen ${seen} PARENT_SCOPE)
  endfunction()

  file(GLOB_RECURSE scripts RELATIVE "${FROM}" "${FROM}/*.lua")
  foreach(script ${scripts})
    set(text "")
    set(seen "")
    string(REGEX REPLACE "\\.lua$" "" name ${script})
    assemble(${name})
    string(REGEX REPLACE "\n *--[^\n]*" "" text "${text}")
    string(REGEX REPLACE "\n[ \n]*" "\n" text "${text}")
    file(WRITE "${TO}/${script}" "${text}")
    # An unchanged literal keeps its date, so that nothing is compiled again.
    file(WRITE "${TO}/next.inc" "R\"lua(${text})lua\"\n")
    configure_file("${TO}/next.inc" "${TO}/${script}.inc" COPYONLY)
  endforeach()
  return()
endif()

function(embed_lua target)
  file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*.lua)
  list(TRANSFORM scripts PREPEND src/ OUTPUT_VARIABLE sources)
  list(TRANSFORM scripts REPLACE ".+" "${PROJECT_BINARY_DIR}/lua/\\0.inc" OUTPUT_VARIABLE outputs)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${CMAKE_COMMAND} -DFROM=${PROJECT_SOURCE_DIR}/src -DTO=${PROJECT_BINARY_DIR}/lua -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${sources} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Assembling the Lua scripts"
    VERBATIM)
  add_custom_target(keyfan_lua DEPENDS ${outputs})
  add_dependencies(${target} keyfan_lua)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/lua)
endfunction()
