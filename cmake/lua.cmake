# Turns each src/**/NAME.lua into NAME.lua.inc, a string literal that the code beside it includes.
# Comments and indentation are left out, since some scripts travel with every call.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${FROM}" text)
  string(REGEX REPLACE "\n *--[^\n]*" "" text "\n${text}")
  string(REGEX REPLACE "\n[ \n]*" "\n" text "${text}")
  file(WRITE "${TO}" "R\"lua(${text})lua\"\n")
  return()
endif()

function(embed_lua target)
  file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*.lua)
  foreach(script ${scripts})
    set(output ${PROJECT_BINARY_DIR}/lua/${script}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DFROM=${PROJECT_SOURCE_DIR}/src/${script} -DTO=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS src/${script} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      VERBATIM)
    list(APPEND outputs ${output})
  endforeach()
  add_custom_target(keyfan_lua DEPENDS ${outputs})
  add_dependencies(${target} keyfan_lua)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/lua)
endfunction()
