# Holds every #include of the product against the order of the folders, before anything is compiled.
# All folders share one include path, so the compiler would not notice.

cmake_policy(VERSION 3.22)

# A folder of user/ may include itself and those before it, unless a list below leaves it fewer.
set(folder_order base model host events perf loader symbols engine session output server cli api)
set(seen_by_output base model)
set(seen_by_api base model host events perf loader symbols engine session)

# Libraries that one folder wraps for the others: the name, that folder, a pattern for the headers.
set(wrapped_libraries
  libbpf      loader  "^bpf/|\\.skel\\.h$"
  libpfm4     events  "^perfmon/"
  libdw       symbols "^elfutils/|^(dwarf|gelf|libelf)\\.h$"
  Boost.Beast server  "^boost/(asio|beast)"
  CLI11       cli     "^CLI/"
  curses      cli     "^(ncursesw/)?(n?curses|term|termcap)\\.h$")

set(checked_files include/*.h user/*.h user/*.cpp)

# Makes the check a step of the build that comes before TARGET.
function(perftally_check_layout_before target)
  list(TRANSFORM checked_files PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${checked_files})
  set(stamp ${PROJECT_BINARY_DIR}/layout.checked)
  add_custom_command(OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Checking the order of the folders"
    VERBATIM)
  add_custom_target(perftally_layout DEPENDS ${stamp})
  add_dependencies(${target} perftally_layout)
endfunction()

# Sets `rule` to the one that forbids FILE to include HEADER, or to nothing.
function(find_broken_rule file header)
  set(rule "" PARENT_SCOPE)
  set(folder "")
  if(file MATCHES "^user/([^/]+)/")
    set(folder ${CMAKE_MATCH_1})
  endif()

  while(wrapped_libraries)
    list(POP_FRONT wrapped_libraries library wrapper pattern)
    if(header MATCHES "${pattern}" AND NOT folder STREQUAL wrapper)
      set(rule "only ${wrapper}/ may include ${library}" PARENT_SCOPE)
    endif()
  endwhile()

  if(header MATCHES "(^|/)\\.\\.?/|^/")
    set(rule "a header is named by its path from user/ or include/" PARENT_SCOPE)
  elseif(header MATCHES "^([^/]+)/" AND CMAKE_MATCH_1 IN_LIST folder_order)
    set(other ${CMAKE_MATCH_1})
    list(FIND folder_order "${folder}" own_place)
    list(FIND folder_order ${other} other_place)
    if(NOT folder)
      set(rule "include/ may include nothing of user/" PARENT_SCOPE)
    elseif(other_place GREATER own_place)
      set(rule "${folder}/ comes before ${other}/, and so may not include it" PARENT_SCOPE)
    elseif(DEFINED seen_by_${folder} AND NOT other STREQUAL folder
           AND NOT other IN_LIST seen_by_${folder})
      list(JOIN seen_by_${folder} "/, " seen)
      set(rule "${folder}/ may include only ${seen}/" PARENT_SCOPE)
    endif()
  endif()
endfunction()

function(check_layout)
  list(TRANSFORM checked_files PREPEND ${ROOT}/)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${checked_files})
  set(faults "")
  foreach(file IN LISTS files)
    if(file MATCHES "^user/([^/]+)" AND NOT CMAKE_MATCH_1 IN_LIST folder_order)
      string(APPEND faults "${file}: its folder has no place in the order\n")
      continue()
    endif()
    file(READ ${ROOT}/${file} text)
    string(REGEX MATCHALL "\n[ \t]*#[ \t]*include[ \t]*[<\"][^>\"\n]+" includes "\n${text}")
    list(TRANSFORM includes REPLACE "[^<\"]*[<\"]" "")
    foreach(header IN LISTS includes)
      find_broken_rule(${file} ${header})
      if(rule)
        string(APPEND faults "${file}: includes ${header}, but ${rule}\n")
      endif()
    endforeach()
  endforeach()
  if(faults)
    message(NOTICE "${faults}")
    message(FATAL_ERROR "These break the layout that cmake/Layout.cmake lays down. Move what is "
      "shared to an earlier folder, or pass it in as a value.")
  endif()
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  check_layout()
endif()
