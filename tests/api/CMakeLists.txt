# These see the library as its users do: through the public header and the shared object.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(api_tests ${sources})
perftally_compile_together(api_tests)
target_link_libraries(api_tests PRIVATE test_support perftally::perftally)
# A lazy symbol look-up could fault after a thread's last getrusage.
target_link_options(api_tests PRIVATE -Wl,-z,now)
gtest_discover_tests(api_tests TEST_PREFIX api. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
  PROPERTIES TIMEOUT 300)

# For the warnings and clang-tidy, in the oldest standard that the header serves. The package's
# tests build it from the installed files, and run it.
add_library(region_example OBJECT ${PROJECT_SOURCE_DIR}/examples/region/region.cpp)
target_link_libraries(region_example PRIVATE perftally::perftally)
set_target_properties(region_example PROPERTIES CXX_STANDARD 17)
