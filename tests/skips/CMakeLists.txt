add_test(NAME skips.checker COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_skips_test.py)
set_tests_properties(skips.checker PROPERTIES ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)
