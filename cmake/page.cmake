# Turns the status page's files into page.inc, the rows of the table in src/app/admin/files.cpp.
if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB names RELATIVE "${FROM}" "${FROM}/[a-z]*.*[a-z]")
  foreach(name ${names})
    file(READ "${FROM}/${name}" text)
    string(REGEX REPLACE ".*[.]" "" type ${name})
    string(APPEND rows "{\"/${name}\", ${type}, R\"page(${text})page\"sv},\n")
  endforeach()
  file(WRITE "${TO}" "${rows}")
  return()
endif()

# After embed_lua, whose folder and target it shares.
function(embed_page)
  set(folder ${PROJECT_SOURCE_DIR}/src/app/admin/page)
  set(output ${PROJECT_BINARY_DIR}/lua/page.inc)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFROM=${folder} -DTO=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(keyfan_lua PRIVATE ${output})
endfunction()
