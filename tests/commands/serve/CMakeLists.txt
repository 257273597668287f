file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(serve_tests ${sources})
perftally_compile_together(serve_tests)
target_link_libraries(serve_tests PRIVATE test_support perftally_server)
target_compile_definitions(serve_tests PRIVATE SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(serve_tests TEST_PREFIX serve. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
  PROPERTIES TIMEOUT 300)
