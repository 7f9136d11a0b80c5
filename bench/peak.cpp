// Measures the most multiply-adds a second that this machine can do, with loops that touch only
// registers. Prints one line for int8 and one for float32: type, rate, instruction set.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <latch>
#include <numeric>
#include <thread>
#include <vector>

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

namespace {

constexpr std::int64_t kSteps = 200'000;
constexpr int kTrials = 50;

struct Loop {
  const char* instruction_set;
  void (*run)();
  int multiply_adds_per_step;
};

// The loops are assembly so that no compiler can shorten or spill them. In each, `.irp` repeats the
// body for enough independent accumulators to hide its latency.

#ifdef __aarch64__

constexpr int kAccumulators = 16;

#define ISOBIT_LOOP(body)                                                                         \
  [] {                                                                                            \
    std::int64_t steps = kSteps;                                                                  \
    asm volatile(                                                                                 \
        ".arch armv8.2-a+dotprod\n"                                                               \
        ".irp r,0,1,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n movi v\\r\\().4s, 0\n"      \
        ".endr\n"                                                                                 \
        "1:\n .irp r,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" body                      \
        "\n .endr\n subs %0, %0, 1\n b.ne 1b"                                                     \
        : "+r"(steps)                                                                             \
        :                                                                                         \
        : "cc", "v0", "v1", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", \
          "v26", "v27", "v28", "v29", "v30", "v31");                                              \
  }

Loop int8_loop() {
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    return {"dotprod", ISOBIT_LOOP("sdot v\\r\\().4s, v0.16b, v1.16b"), 16 * kAccumulators};
  }
  return {"neon", ISOBIT_LOOP("smlal v\\r\\().8h, v0.8b, v1.8b"), 8 * kAccumulators};
}

Loop float32_loop() {
  return {"neon", ISOBIT_LOOP("fmla v\\r\\().4s, v0.4s, v1.4s"), 4 * kAccumulators};
}

#else

constexpr int kAccumulators = 12;

#define ISOBIT_LOOP(body)                                                                        \
  [] {                                                                                           \
    std::int64_t steps = kSteps;                                                                 \
    asm volatile(                                                                                \
        "vzeroall\n"                                                                             \
        "1:\n .irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" body "\n .endr\n dec %0\n jnz 1b\n vzeroupper" \
        : "+r"(steps)                                                                            \
        :                                                                                        \
        : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",  \
          "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                 \
  }

Loop int8_loop() {
  if (__builtin_cpu_supports("avx512vnni")) {
    return {"avx512vnni", ISOBIT_LOOP("vpdpbusd %%zmm14, %%zmm15, %%zmm\\r"), 64 * kAccumulators};
  }
  if (__builtin_cpu_supports("avxvnni")) {
    return {"avxvnni", ISOBIT_LOOP("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\r"),
            32 * kAccumulators};
  }
  return {"avx2",
          ISOBIT_LOOP("vpmaddubsw %%ymm14, %%ymm15, %%ymm13\n vpmaddwd %%ymm14, %%ymm13, %%ymm13\n"
                      "vpaddd %%ymm13, %%ymm\\r, %%ymm\\r"),
          32 * kAccumulators};
}

Loop float32_loop() {
  if (__builtin_cpu_supports("avx512f")) {
    return {"avx512", ISOBIT_LOOP("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r"), 16 * kAccumulators};
  }
  return {"avx2", ISOBIT_LOOP("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r"), 8 * kAccumulators};
}

#endif

double median_rate(const Loop& loop) {
  std::vector<double> rates;
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    loop.run();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    rates.push_back(static_cast<double>(kSteps * loop.multiply_adds_per_step) / elapsed.count());
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

/// The threads run side by side, because they may share a core or a power budget.
void report(const char* type, const Loop& loop, int threads) {
  std::vector<double> rates(threads);
  {
    std::latch started(threads);
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (double& rate : rates) {
      workers.emplace_back([&] {
        started.arrive_and_wait();
        rate = median_rate(loop);
      });
    }
  }
  std::cout << type << ' ' << std::reduce(rates.begin(), rates.end()) << ' ' << loop.instruction_set
            << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threads < 1) {
    std::cerr << "usage: isobit_peak THREADS\n";
    return EXIT_FAILURE;
  }
#ifndef __aarch64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    std::cerr << "isobit_peak needs AVX2 and FMA\n";
    return EXIT_FAILURE;
  }
#endif
  report("int8", int8_loop(), threads);
  report("float32", float32_loop(), threads);
}
