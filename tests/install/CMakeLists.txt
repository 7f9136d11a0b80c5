# A project of its own, which scripts/test builds against an installed copy of Isobit.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(isobit REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE isobit::isobit)
