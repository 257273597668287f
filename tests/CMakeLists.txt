find_package(GTest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
include(GoogleTest)

add_executable(workload workloads/workload.cpp workloads/harness.cpp workloads/tenants.cpp)
target_link_libraries(workload PRIVATE Threads::Threads)
# A lazy symbol look-up could fault after a thread's last getrusage.
target_link_options(workload PRIVATE -Wl,-z,now)
add_subdirectory(workloads)

# Optimising the tests would only slow the build.
add_compile_options(-O0)

# Apart from the rest of support/, which would make the fuzzer's build wait for all of perftally.
# It has the folder's flags, since clang-tidy takes them from the first file.
add_library(test_perf_file STATIC support/perf_file.cpp)
target_include_directories(test_perf_file PUBLIC .)
target_link_libraries(test_perf_file PUBLIC perftally_base PRIVATE PkgConfig::libzstd)
target_compile_definitions(test_perf_file PUBLIC
  PERFTALLY_BINARY="$<TARGET_FILE:perftally>"
  WORKLOAD_BINARY="$<TARGET_FILE:workload>"
  WORKLOAD_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/workloads")
add_subdirectory(fuzz)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX /perf_file.cpp$)
add_library(test_support STATIC ${support_sources})
perftally_compile_together(test_support)
# It alone needs the product's libraries, which not every suite links.
set_source_files_properties(support/checked_run.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(test_support
  PUBLIC test_perf_file GTest::gtest_main PRIVATE nlohmann_json::nlohmann_json)
add_dependencies(test_support perftally workload profiled)

function(perftally_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  perftally_compile_together(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE test_support ${ARGN})
endfunction()

function(perftally_suite name)
  perftally_test_program(${name} ${ARGN})
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300)
endfunction()

perftally_suite(unit perftally_session perftally_output ${RAPIDCHECK})
perftally_suite(kernel perftally_session)
perftally_suite(cli)
perftally_suite(faults nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_subdirectory(page)
# These load a module and take CPUs offline, so only lab/run.sh runs them, in a guest.
perftally_test_program(lab perftally_session)
add_custom_target(lab_programs DEPENDS lab_tests kernel_tests)

foreach(suite api layout manual package serve soak top)
  add_subdirectory(${suite})
endforeach()
