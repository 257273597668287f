cmake_minimum_required(VERSION 3.22)
project(perftally VERSION 0.1.0 LANGUAGES CXX)

option(PERFTALLY_TESTS "Build the tests and the benchmark's workloads" OFF)
option(PERFTALLY_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Designated initialisers leave members at their defaults on purpose.
set(PERFTALLY_WARNINGS -Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers)
if(PERFTALLY_WERROR)
  list(APPEND PERFTALLY_WARNINGS -Werror)
endif()
add_compile_options(${PERFTALLY_WARNINGS})

find_package(PkgConfig REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
find_library(LIBCSV csv REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

include(cmake/Bpf.cmake)
add_subdirectory(user)

if(PERFTALLY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
