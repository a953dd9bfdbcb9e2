# Each test_NAME.py becomes the test integration.NAME. Debian's interpreter is the one that has Debian's modules.
set(SKETCHCAR_PYTHON /usr/bin/python3 CACHE FILEPATH "Python 3.11 or later, with numpy, snappy and yaml")

# The arguments after `module` come before the interpreter.
function(add_integration_test name module)
  add_test(NAME integration.${name} COMMAND ${ARGN} ${SKETCHCAR_PYTHON} -B -m unittest --verbose ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # unittest sums up with "OK (skipped=N)" when nothing failed but something could not run.
  set_tests_properties(integration.${name} PROPERTIES LABELS integration TIMEOUT 900 COST 1
                       SKIP_REGULAR_EXPRESSION "\nOK \\(skipped="
                       ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools;SKETCHCAR=${PROJECT_BINARY_DIR}/sketchcar")
endfunction()

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM stem)
  string(REGEX REPLACE "^test_" "" name ${stem})
  add_integration_test(${name} ${stem})
endforeach()

# These turn on how the versions of Prometheus differ, so they run on $PROMETHEUS_2 too.
foreach(name IN ITEMS differential query_api random scripts)
  add_integration_test(${name}_on_2 test_${name} sh -c [[PROMETHEUS=$PROMETHEUS_2 exec "$@"]] sh)
endforeach()

# The longest start first.
set(longest present benchmark demo random random_on_2 callers soak pairs access)
list(TRANSFORM longest PREPEND integration.)
set_tests_properties(${longest} PROPERTIES COST 2)
# These hold the server to a limit on memory or on delay, so fewer run beside them.
set_tests_properties(integration.limits integration.changed_past PROPERTIES PROCESSORS 4)
