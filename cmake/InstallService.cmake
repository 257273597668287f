# Installs the systemd unit and its configuration. It runs at install time, since only then is the
# prefix known that the unit must name.

# The path as one word of a unit's command line.
function(as_unit_word path result)
  string(REPLACE "%" "%%" path "${path}")
  if(path MATCHES "[ \t]")
    set(path "\"${path}\"")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

function(perftally_install_service sources bindir sysconfdir)
  # CMake gives the prefix / as an empty one.
  set(prefix "${CMAKE_INSTALL_PREFIX}/")
  cmake_path(ABSOLUTE_PATH prefix NORMALIZE)
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY "${prefix}")
  if(prefix STREQUAL "/usr/")
    cmake_path(ABSOLUTE_PATH sysconfdir BASE_DIRECTORY /)
  endif()
  cmake_path(ABSOLUTE_PATH sysconfdir BASE_DIRECTORY "${prefix}")

  set(config "${sysconfdir}/perftally/serve.conf")
  if(EXISTS "$ENV{DESTDIR}${config}")
    message(STATUS "Keeping: $ENV{DESTDIR}${config}")
  else()
    file(INSTALL "${sources}/serve.conf" DESTINATION "${sysconfdir}/perftally" TYPE FILE)
  endif()

  file(READ "${sources}/perftally.service" unit)
  as_unit_word("${bindir}/perftally" program_word)
  as_unit_word("${config}" config_word)
  string(REPLACE "/etc/perftally/serve.conf" "${config_word}" unit "${unit}")
  string(REPLACE "=/usr/bin/perftally" "=${program_word}" unit "${unit}")
  # This makes the folders, sets the mode, and enters the file in the manifest.
  file(INSTALL "${sources}/perftally.service" DESTINATION "${prefix}lib/systemd/system" TYPE FILE)
  file(WRITE "$ENV{DESTDIR}${prefix}lib/systemd/system/perftally.service" "${unit}")
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
