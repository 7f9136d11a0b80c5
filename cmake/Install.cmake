include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/isobit)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/isobitConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)

install(TARGETS isobit EXPORT isobit
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE COMPONENT development)
install(EXPORT isobit NAMESPACE isobit:: FILE isobitConfig.cmake
  DESTINATION ${package_dir} COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/isobitConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT development)
