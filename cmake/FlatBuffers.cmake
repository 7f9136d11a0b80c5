# Only the headers and the schema compiler are used, so the build machine's copies also serve a
# cross build.
find_program(ISOBIT_FLATC flatc REQUIRED)
find_path(ISOBIT_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)

# Compiles NAME.fbs to NAME_generated.h in the build tree, for `target` to include.
function(isobit_add_schema target schema)
  cmake_path(GET schema STEM name)
  cmake_path(ABSOLUTE_PATH schema)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/generated)
  add_custom_command(
    OUTPUT ${directory}/${name}_generated.h
    COMMAND ${ISOBIT_FLATC} --cpp --scoped-enums --no-warnings -o ${directory} ${schema}
    DEPENDS ${schema})
  target_sources(${target} PRIVATE ${directory}/${name}_generated.h)
  target_include_directories(${target} SYSTEM PRIVATE ${directory} ${ISOBIT_FLATBUFFERS_INCLUDE})
endfunction()
