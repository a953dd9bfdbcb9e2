# Each test_NAME.py becomes the test integration.NAME. Debian's interpreter is the one that has Debian's modules.
set(SKETCHCAR_PYTHON /usr/bin/python3 CACHE FILEPATH "Python 3.11 or later, with numpy, snappy and yaml")

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM stem)
  string(REGEX REPLACE "^test_" "integration." name ${stem})
  add_test(NAME ${name} COMMAND ${SKETCHCAR_PYTHON} -B -m unittest --verbose ${stem}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # unittest sums up with "OK (skipped=N)" when nothing failed but something could not run.
  set_tests_properties(${name} PROPERTIES LABELS integration TIMEOUT 900 SKIP_REGULAR_EXPRESSION "\nOK \\(skipped="
                       ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools;SKETCHCAR=${PROJECT_BINARY_DIR}/sketchcar")
endforeach()
