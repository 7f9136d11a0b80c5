#include "devices/cpu/chain_kernel.h"

#include <chrono>
#include <utility>

namespace isobit::cpu {
namespace {

class ChainKernel final : public Kernel {
 public:
  ChainKernel(Chain chain, std::vector<Part> parts, std::shared_ptr<ThreadPool> pool)
      : parts_(std::move(parts)), pool_(std::move(pool)) {
    for (const Link& link : chain) stages_.push_back(link.stage);
  }

  void run(const LaunchArguments& arguments) const override {
    if (parts_.size() == 1) return run_part(0, arguments);
    pool_->run(static_cast<int>(parts_.size()), [&](int part) { run_part(part, arguments); });
  }

 private:
  void run_part(int index, const LaunchArguments& arguments) const {
    using Clock = std::chrono::steady_clock;
    const Part& part = parts_[index];
    const bool is_timed = index == 0 && !arguments.layer_seconds.empty();
    std::byte* const* buffers = arguments.buffers.data();
    Clock::time_point last = is_timed ? Clock::now() : Clock::time_point();
    for (const auto& [buffer, bytes] : part.foreign) {
      for (Index at = bytes.begin; at < bytes.end; at += Buffer::kAlignment) {
        __builtin_prefetch(buffers[buffer] + at, 0, 2);
      }
    }
    for (const Step& step : part.steps) {
      if (!step.slide.empty()) {
        std::memmove(arguments.scratch() + step.slide_target,
                     arguments.scratch() + step.slide.begin, step.slide.size());
      }
      const Address* at = &part.addresses[step.first_address];
      stages_[step.link]->run({.units = step.units,
                               .slices = step.slices,
                               .output = buffers[at[1].buffer] + at[1].offset,
                               .scratch = buffers[at[0].buffer] + at[0].offset,
                               .buffers = buffers,
                               .inputs = at + 2});
      if (is_timed) {
        const Clock::time_point start = std::exchange(last, Clock::now());
        arguments.layer_seconds[step.link] += std::chrono::duration<double>(last - start).count();
      }
    }
  }

  std::vector<std::shared_ptr<const Stage>> stages_;
  std::vector<Part> parts_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace

std::shared_ptr<const Kernel> make_chain_kernel(Chain chain, std::vector<Part> parts,
                                                std::shared_ptr<ThreadPool> pool) {
  return std::make_shared<ChainKernel>(chain, std::move(parts), std::move(pool));
}

}  // namespace isobit::cpu
