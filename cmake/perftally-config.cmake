# For find_package(perftally). It gives the target perftally::perftally, which needs no others.
include("${CMAKE_CURRENT_LIST_DIR}/perftally-targets.cmake")
