#include "devices/cpu/instruction_sets.h"

#include <algorithm>
#include <cstdlib>

#include "graph/text.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace isobit::cpu {

// clang-format off
namespace avx512vnni { extern const KernelSet kKernels; }
namespace avxvnni { extern const KernelSet kKernels; }
namespace avx2 { extern const KernelSet kKernels; }
namespace dotprod { extern const KernelSet kKernels; }
namespace neon { extern const KernelSet kKernels; }
namespace generic { extern const KernelSet kKernels; }
// clang-format on

namespace {

struct Candidate {
  const KernelSet* kernels;
  bool is_supported;
};

#ifdef __x86_64__
/// GCC 12 knows this feature, but Clang's builtin does not in every version.
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
}
#endif

std::vector<Candidate> detect() {
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vnni") &&
                          __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return {{&avx512vnni::kKernels, has_avx512},
          {&avxvnni::kKernels, has_avx2 && has_avx_vnni()},
          {&avx2::kKernels, has_avx2},
          {&generic::kKernels, true}};
#elif defined(__aarch64__)
  return {{&dotprod::kKernels, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0},
          {&neon::kKernels, true},
          {&generic::kKernels, true}};
#else
  return {{&generic::kKernels, true}};
#endif
}

/// Best first.
const std::vector<Candidate>& candidates() {
  static const std::vector<Candidate> kCandidates = detect();
  return kCandidates;
}

}  // namespace

std::vector<const KernelSet*> supported_kernel_sets() {
  std::vector<const KernelSet*> sets;
  for (const Candidate& candidate : candidates()) {
    if (candidate.is_supported) sets.push_back(candidate.kernels);
  }
  return sets;
}

const KernelSet& choose_kernel_set() {
  const char* setting = std::getenv("ISOBIT_ISA");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view cap = setting != nullptr ? setting : "";
  bool is_allowed = cap.empty();
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates()) {
    is_allowed = is_allowed || cap == candidate.kernels->name;
    if (is_allowed && candidate.is_supported) return *candidate.kernels;
    names.emplace_back(candidate.kernels->name);
  }
  fail(ErrorCode::InvalidArgument, "ISOBIT_ISA is '{}', but must be one of {}", cap,
       join(names, ", "));
}

}  // namespace isobit::cpu
