# Every build compiles these. Only that of scripts/fuzz.sh has libFuzzer's main() to link with.
add_library(fuzz_target OBJECT reader.cpp)
target_link_libraries(fuzz_target PUBLIC perftally_session perftally_output)
# clang-tidy reads seeds.cpp with this target's flags.
target_include_directories(fuzz_target PRIVATE ..)

add_library(fuzz_pprof_target OBJECT pprof/reader.cpp)
target_link_libraries(fuzz_pprof_target PUBLIC perftally_output)

add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE test_perf_file)

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzz_reader)
  target_link_libraries(fuzz_reader PRIVATE fuzz_target)
  target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer)
  add_executable(fuzz_pprof)
  target_link_libraries(fuzz_pprof PRIVATE fuzz_pprof_target)
  target_link_options(fuzz_pprof PRIVATE -fsanitize=fuzzer)
endif()
