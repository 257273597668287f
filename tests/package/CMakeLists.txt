# One test builds a clone, installs it and packages it. The others try what it leaves in `made`.
set(made ${CMAKE_CURRENT_BINARY_DIR}/made)

perftally_suite(package . PROPERTIES FIXTURES_REQUIRED package)
target_compile_definitions(package_tests PRIVATE
  PACKAGE_MADE="${made}" PACKAGE_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}")

# With this build's cache and flags, the clone compiles nothing. The tests may run as another user.
execute_process(COMMAND ccache --get-config cache_dir
  OUTPUT_VARIABLE cache OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
add_test(NAME package.make
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make.sh ${made} -DPERFTALLY_WERROR=${PERFTALLY_WERROR})
set_tests_properties(package.make PROPERTIES FIXTURES_SETUP package SKIP_RETURN_CODE 77
  TIMEOUT 3600 ENVIRONMENT "CCACHE_DIR=${cache};CCACHE_READONLY=1")

add_test(NAME package.clean COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make.sh ${made} --clean)
set_tests_properties(package.clean PROPERTIES FIXTURES_CLEANUP package)
