# Most of the compiler's time goes to headers, so it takes a target's sources several at a time.

set(PERFTALLY_BATCH 8 CACHE STRING "Sources that are compiled as one; 1 compiles each by itself")

function(perftally_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${PERFTALLY_BATCH})
  # clang-tidy finds the flags of a folder under the name of its first source.
  get_target_property(sources ${target} SOURCES)
  list(GET sources 0 first)
  set_source_files_properties(${first} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
