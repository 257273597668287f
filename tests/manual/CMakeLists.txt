add_test(NAME manual.text COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/text_test.py $<TARGET_FILE:perftally>)
add_test(NAME manual.examples
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py $<TARGET_FILE:perftally> $<TARGET_FILE:workload>)
set_tests_properties(manual.text manual.examples PROPERTIES
  SKIP_RETURN_CODE 77 TIMEOUT 600 RESOURCE_LOCK all_threads
  ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)
