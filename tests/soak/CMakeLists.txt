add_test(NAME soak.short
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soak.py $<TARGET_FILE:perftally> $<TARGET_FILE:workload>
    --seconds 20 --threads 30000 --cgroups 100)
set_tests_properties(soak.short PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 RESOURCE_LOCK all_threads)
