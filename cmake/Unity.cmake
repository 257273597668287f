# Most of the compiler's time goes to headers and templates, so it takes a target's sources several
# at a time. The names in the unnamed namespaces of one target must therefore differ.

set(PERFTALLY_BATCH 24 CACHE STRING "Sources that are compiled as one; 1 compiles each by itself")

function(perftally_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${PERFTALLY_BATCH})
  if(precompiled_target)
    target_precompile_headers(${target} REUSE_FROM ${precompiled_target})
  endif()
endfunction()

option(PERFTALLY_PCH "Precompile the standard headers, which saves clang a quarter of its time" OFF)

# perftally_precompile(NAME HEADER...)
# The unity builds that follow, in this folder and below, start from the standard headers and HEADER.
function(perftally_precompile name)
  if(NOT PERFTALLY_PCH)
    return()
  endif()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE <algorithm> <array> <chrono> <cmath> <deque>
    <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional> <set> <span> <string>
    <thread> <unordered_map> <variant> <vector> <fmt/format.h> ${ARGN})
  # A precompiled header fits only the flags that it was made with, and CMake would choose between
  # -fPIC and -fPIE by the kind of target. ccache cannot use a header that holds its time. The flags
  # of curses and GoogleTest define macros that the headers have already defined.
  set(options -fPIC "SHELL:-Xclang -fno-pch-timestamp" -Wno-macro-redefined)
  add_compile_options(${options})
  target_compile_options(${name} PRIVATE ${options})
  set(precompiled_target ${name} PARENT_SCOPE)
endfunction()
