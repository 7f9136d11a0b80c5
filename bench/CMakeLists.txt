find_package(Threads REQUIRED)

add_executable(isobit_peak peak.cpp)
target_link_libraries(isobit_peak PRIVATE Threads::Threads)
