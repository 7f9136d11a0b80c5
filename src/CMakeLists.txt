# One static library for each layer. What a layer may use is what it links: building the
# `isobit_layers` target links each one with nothing else, so a dependency that points the wrong
# way fails there.
find_path(ISOBIT_FMT_INCLUDE fmt/core.h REQUIRED)
find_path(ISOBIT_XXHASH_INCLUDE xxhash.h REQUIRED)
find_package(Threads REQUIRED)

add_custom_target(isobit_layers)

function(isobit_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 LAYER "" "" "SOURCES;USES")
  add_library(${name} STATIC ${LAYER_SOURCES})
  target_link_libraries(${name} PUBLIC ${LAYER_USES})

  add_library(${name}_alone MODULE EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name}_alone PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${name}>)
  target_link_options(${name}_alone PRIVATE LINKER:--no-undefined)
  add_dependencies(isobit_layers ${name}_alone)
endfunction()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")

isobit_add_layer(isobit_graph
  SOURCES
    graph/builder.cpp
    graph/bytes.cpp
    graph/compose/arithmetic.cpp
    graph/compose/control.cpp
    graph/compose/detection.cpp
    graph/compose/einsum.cpp
    graph/compose/indexing.cpp
    graph/compose/layout.cpp
    graph/compose/normalization.cpp
    graph/compose/quantized_constant.cpp
    graph/compose/rearrange.cpp
    graph/compose/recurrent.cpp
    graph/compose/sampling.cpp
    graph/compose/signal.cpp
    graph/compose/transposed_conv.cpp
    graph/compose/windows.cpp
    graph/constant.cpp
    graph/extract.cpp
    graph/fingerprint.cpp
    graph/graph.cpp
    graph/op.cpp
    graph/ops/binary.cpp
    graph/ops/control.cpp
    graph/ops/detection.cpp
    graph/ops/elementwise.cpp
    graph/ops/indexing.cpp
    graph/ops/matrix.cpp
    graph/ops/movement.cpp
    graph/ops/reduction.cpp
    graph/ops/signal.cpp
    graph/ops/spatial.cpp
    graph/ops/unary.cpp
    graph/portable_math.cpp
    graph/shape.cpp
    graph/text.cpp
    graph/type.cpp)
target_include_directories(isobit_graph PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(isobit_graph SYSTEM
  PUBLIC ${ISOBIT_FMT_INCLUDE} PRIVATE ${ISOBIT_XXHASH_INCLUDE})

isobit_add_layer(isobit_passes
  SOURCES
    passes/add_batch.cpp
    passes/compose_copies.cpp
    passes/fold_neighbors.cpp
    passes/fold_quantization.cpp
    passes/fuse_float.cpp
    passes/optimize.cpp
    passes/quantized_values.cpp
    passes/rewriter.cpp
    passes/simplify_layout.cpp
    passes/store_activations.cpp
    passes/tabulate.cpp
  USES isobit_graph)

isobit_add_layer(isobit_runtime
  SOURCES
    runtime/executor.cpp
    runtime/memory_plan.cpp
    runtime/program.cpp
    runtime/recorder.cpp
  USES isobit_graph)

add_subdirectory(import)
add_subdirectory(devices)

add_library(isobit SHARED
  api/compiler.cpp
  api/devices.cpp
  api/model.cpp
  api/request.cpp
  api/session.cpp
  api/tensor_info.cpp)
add_library(isobit::isobit ALIAS isobit)
target_link_libraries(isobit PRIVATE isobit_cpu isobit_import isobit_passes isobit_reference)
target_compile_features(isobit PUBLIC cxx_std_20)
set_source_files_properties(api/model.cpp PROPERTIES
  COMPILE_DEFINITIONS ISOBIT_VERSION="${PROJECT_VERSION}")
target_include_directories(isobit PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(isobit PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(isobit PROPERTIES
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(${PROJECT_SOURCE_DIR}/cmake/Install.cmake)
