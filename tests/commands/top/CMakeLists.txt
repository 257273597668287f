add_executable(steady steady/main.cpp ../workloads/harness.cpp)
target_include_directories(steady PRIVATE ..)
target_link_libraries(steady PRIVATE Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(top_tests ${sources})
perftally_compile_together(top_tests)
target_link_libraries(top_tests PRIVATE test_support)
target_compile_definitions(top_tests PRIVATE STEADY_BINARY="$<TARGET_FILE:steady>")
add_dependencies(top_tests steady)
gtest_discover_tests(top_tests TEST_PREFIX top. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
  PROPERTIES TIMEOUT 300)
