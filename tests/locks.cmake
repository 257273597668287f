# ctest runs tests in parallel. The tests below share one lock, so that no two of them run at once.

set(whole_cpu_tests
  # These count whole CPUs, and so see the threads of all other tests.
  "^serve\\." "^top\\." "^engine\\..*(WholeCpus|Cgroups|Isolated)"
  # These start so many threads that they would fill the maps and screens of the tests above.
  "Thousand" "^faults\\..*Storm")
list(JOIN whole_cpu_tests "|" pattern)

set(suites @suites@)
foreach(suite IN LISTS suites)
  foreach(test IN LISTS ${suite}_tests_TESTS)
    if(test MATCHES "${pattern}")
      set_tests_properties(${test} PROPERTIES RESOURCE_LOCK whole_cpus)
    endif()
  endforeach()
endforeach()
