isobit_add_layer(isobit_cpu
  SOURCES
    chain.cpp
    chain_kernel.cpp
    chain_recorder.cpp
    cpu_device.cpp
    instruction_sets.cpp
    linker.cpp
    machine.cpp
    planner.cpp
    stages/dense_conv.cpp
    stages/depthwise_conv.cpp
    stages/dynamic_linear.cpp
    stages/elementwise.cpp
    stages/filter.cpp
    stages/float_filter.cpp
    stages/lowering.cpp
    stages/maps.cpp
    stages/matmul.cpp
    stages/movement.cpp
    stages/panel_writer.cpp
    stages/pool.cpp
    stages/product.cpp
    stages/reduction.cpp
    stages/resize.cpp
    stages/sliding_depthwise.cpp
    stages/winograd.cpp
    thread_pool.cpp
  USES isobit_passes isobit_reference isobit_runtime Threads::Threads)

find_path(ISOBIT_HIGHWAY_INCLUDE hwy/highway.h REQUIRED)

# Compiles the one kernel source for an instruction set. The flags follow any of the user's, so
# that a -march for the whole build cannot change which set this is.
function(isobit_add_kernel_set name)
  set(target isobit_kernels_${name})
  add_library(${target} OBJECT kernels/kernel_set.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${ISOBIT_HIGHWAY_INCLUDE})
  target_compile_definitions(${target} PRIVATE ISOBIT_ISA=${name} ISOBIT_ISA_${name})
  target_compile_options(${target} PRIVATE -fno-strict-aliasing ${ARGN})
  target_sources(isobit_cpu PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -march=haswell -mtune=generic -DHWY_COMPILE_ONLY_STATIC -DHWY_DISABLE_PCLMUL_AES)
  isobit_add_kernel_set(avx2 ${avx2})
  isobit_add_kernel_set(avxvnni ${avx2} -mavxvnni)
  isobit_add_kernel_set(avx512vnni ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway declares its functions with +crypto. No kernel uses those instructions, which some
  # boards lack.
  isobit_add_kernel_set(neon -march=armv8-a+crypto -DHWY_COMPILE_ONLY_STATIC)
  isobit_add_kernel_set(dotprod -march=armv8.2-a+crypto+dotprod -DHWY_COMPILE_ONLY_STATIC)
endif()
# Highway avoids its portable vectors on GCC before 12.3 for an aliasing bug, which the flag above
# rules out.
isobit_add_kernel_set(generic -DHWY_COMPILE_ONLY_EMU128 -DHWY_BROKEN_EMU128=0)
