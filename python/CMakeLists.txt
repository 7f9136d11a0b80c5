find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  src/array_request.cpp src/arrays.cpp src/ctrl_c.cpp src/module.cpp
  src/reports.cpp src/runner.cpp)
target_link_libraries(_core PRIVATE isobit::isobit Python::NumPy)
target_compile_options(nanobind-static PRIVATE -w)

# The package is assembled in the build tree, so PYTHONPATH=<build>/python imports it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/isobit)
set_target_properties(_core PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
foreach(file __init__.py __main__.py _error.py backend.py py.typed)
  configure_file(isobit/${file} ${package}/${file} COPYONLY)
endforeach()

nanobind_add_stub(isobit_python MODULE isobit._core OUTPUT ${package}/_core.pyi
  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS _core)

if(SKBUILD)
  install(TARGETS _core DESTINATION isobit COMPONENT python)
  install(FILES ${package}/_core.pyi DESTINATION isobit COMPONENT python)
  # A wheel cannot hold symbolic links, so the library goes in once, under its soname.
  install(FILES $<TARGET_FILE:isobit::isobit> RENAME $<TARGET_SONAME_FILE_NAME:isobit::isobit>
    DESTINATION isobit/lib COMPONENT python)
  set_target_properties(isobit_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  install(TARGETS isobit_cli DESTINATION isobit/bin COMPONENT python)
endif()
