find_package(GTest REQUIRED)
find_library(ISOBIT_RAPIDCHECK rapidcheck REQUIRED)

add_executable(isobit_tests
  api_test.cpp
  conformance_test.cpp
  control_flow_test.cpp
  machine_test.cpp
  memory_plan_test.cpp
  numerics_test.cpp
  passes_test.cpp
  support/harness.cpp
  support/random_graph.cpp
  thread_pool_test.cpp)
target_include_directories(isobit_tests PRIVATE .)
target_compile_definitions(isobit_tests PRIVATE
  ISOBIT_DEMO_MODEL="${PROJECT_SOURCE_DIR}/examples/demo/shapes.tflite")
target_link_libraries(isobit_tests PRIVATE
  isobit isobit_cpu isobit_passes isobit_reference GTest::gtest_main ${ISOBIT_RAPIDCHECK})

add_test(NAME isobit_tests COMMAND isobit_tests --gtest_brief=1)
