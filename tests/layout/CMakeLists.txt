add_test(NAME layout.rules COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layout_test.py)
set_tests_properties(layout.rules PROPERTIES TIMEOUT 300)
