# Installs the configuration and the systemd unit. It runs at install time, since `--prefix` and CPack change the prefix.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
string(REGEX REPLACE "/$" "" prefix "${prefix}")
set(etc "${prefix}/etc/keyfan")
if(prefix STREQUAL "/usr")
  set(etc /etc/keyfan)
endif()
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)

macro(install_unless_present name)
  if(EXISTS "$ENV{DESTDIR}${etc}/${name}")
    message(STATUS "Keeping: $ENV{DESTDIR}${etc}/${name}")
  else()
    get_filename_component(folder "${etc}/${name}" DIRECTORY)
    file(INSTALL DESTINATION "${folder}" TYPE FILE PERMISSIONS OWNER_READ OWNER_WRITE ${ARGN} FILES "${packaging}/${name}")
  endif()
endmacro()
install_unless_present(keyfan.yaml GROUP_READ WORLD_READ)
install_unless_present(rules/local.yaml GROUP_READ WORLD_READ)
install_unless_present(keyfan.env)

configure_file("${packaging}/keyfan.service.in" "${scratch}/keyfan.service" @ONLY)
file(INSTALL DESTINATION "${prefix}/lib/systemd/system" TYPE FILE FILES "${scratch}/keyfan.service")
