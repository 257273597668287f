add_test(NAME layout.order COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layout_test.py)
set_tests_properties(layout.order PROPERTIES TIMEOUT 300)
