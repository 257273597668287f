# These see the library as its users do: through the public header and the shared object.
perftally_suite(api . perftally::perftally)
# A lazy symbol look-up could fault after a thread's last getrusage.
target_link_options(api_tests PRIVATE -Wl,-z,now)

# For the warnings and clang-tidy, in the oldest standard that the header serves. The package's
# tests build it from the installed files, and run it.
add_library(region_example OBJECT ${PROJECT_SOURCE_DIR}/examples/region/region.cpp)
target_link_libraries(region_example PRIVATE perftally::perftally)
set_target_properties(region_example PROPERTIES CXX_STANDARD 17)
