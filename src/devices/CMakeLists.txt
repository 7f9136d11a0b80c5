isobit_add_layer(isobit_reference SOURCES reference/reference_device.cpp USES isobit_runtime)

add_subdirectory(cpu)
