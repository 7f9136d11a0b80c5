find_package(CLI11 2.1 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(FILE_FORMATS REQUIRED IMPORTED_TARGET libexif libturbojpeg>=2.1 libzip stb)

add_executable(isobit_cli
  bench.cpp
  compare.cpp
  comparison.cpp
  devices.cpp
  difference.cpp
  feed.cpp
  files.cpp
  inputs.cpp
  inspect.cpp
  labels.cpp
  main.cpp
  metadata.cpp
  normalization.cpp
  npy.cpp
  options.cpp
  outputs.cpp
  pairing.cpp
  picture.cpp
  picture_input.cpp
  resize.cpp
  run.cpp
  text.cpp)
isobit_add_schema(isobit_cli tflite_metadata.fbs)
target_link_libraries(isobit_cli PRIVATE
  isobit::isobit CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PkgConfig::FILE_FORMATS)

file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(isobit_cli PROPERTIES
  OUTPUT_NAME isobit
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${libraries}")
install(TARGETS isobit_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
