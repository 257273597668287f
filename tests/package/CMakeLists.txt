# One test builds a clone, installs it and packages it. The others try what it leaves in `made`.
set(made ${CMAKE_CURRENT_BINARY_DIR}/made)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(package_tests ${sources})
perftally_compile_together(package_tests)
target_link_libraries(package_tests PRIVATE test_support)
target_compile_definitions(package_tests PRIVATE
  PACKAGE_MADE="${made}" PACKAGE_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}")
gtest_discover_tests(package_tests TEST_PREFIX package. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
  PROPERTIES TIMEOUT 300 FIXTURES_REQUIRED package)

# With this build's cache and flags, the clone compiles nothing. The tests may run as another user.
execute_process(COMMAND ccache --get-config cache_dir
  OUTPUT_VARIABLE cache OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
add_test(NAME package.make
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make.sh ${made} -DPERFTALLY_WERROR=${PERFTALLY_WERROR})
set_tests_properties(package.make PROPERTIES FIXTURES_SETUP package SKIP_RETURN_CODE 77
  TIMEOUT 3600 ENVIRONMENT "CCACHE_DIR=${cache};CCACHE_READONLY=1")

add_test(NAME package.clean COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make.sh ${made} --clean)
set_tests_properties(package.clean PROPERTIES FIXTURES_CLEANUP package)
