#include "devices/cpu/cpu_device.h"

#include <algorithm>
#include <mutex>

#include "devices/cpu/chain_recorder.h"
#include "devices/cpu/instruction_sets.h"
#include "devices/cpu/linker.h"
#include "devices/cpu/machine.h"
#include "devices/reference/reference_device.h"
#include "graph/text.h"
#include "passes/passes.h"

namespace isobit::cpu {
namespace {

constexpr int kMostThreads = 1024;

class CpuDevice final : public Device {
 public:
  CpuDevice(const KernelSet& kernels, const PlanningModel& model)
      : kernels_(kernels), model_(model) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    return text("{}, {} thread{}", kernels_.name, model_.threads, model_.threads == 1 ? "" : "s");
  }
  int threads() const override { return model_.threads; }

  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override {
    return {};
  }

  Schedule compile(Graph& graph) const override {
    store_activations_as(graph, kActivationType);
    Schedule schedule{.storage = reshape_roots(graph)};
    const std::vector<Link> links = link_nodes({graph, kernels_}, schedule.storage);
    std::vector<PlannedChain> chains;
    for (auto first = links.begin(); first != links.end();) {
      const auto stop =
          std::find_if(first, links.end(), [](const Link& link) { return !link.stage; });
      std::ranges::copy(plan_chains({first, stop}, model_), std::back_inserter(chains));
      first = stop == links.end() ? stop : stop + 1;
    }
    std::vector<Launch> fast = record_chains(graph, chains, [this] { return pool(); });
    for (std::size_t link = 0, chain = 0; link < links.size();) {
      if (links[link].stage) {
        link += chains[chain].chain.size();
        schedule.launches.push_back(std::move(fast[chain++]));
      } else {
        schedule.launches.push_back(reference_launch(graph, *links[link++].node));
      }
    }
    return schedule;
  }

 private:
  /// A model that is too small to gain from threads starts none.
  std::shared_ptr<ThreadPool> pool() const {
    const std::scoped_lock lock(pool_mutex_);
    if (!pool_) pool_ = std::make_shared<ThreadPool>(model_.threads);
    return pool_;
  }

  const KernelSet& kernels_;
  PlanningModel model_;
  mutable std::mutex pool_mutex_;
  mutable std::shared_ptr<ThreadPool> pool_;
};

}  // namespace

std::shared_ptr<const Device> make_device(int threads) {
  if (threads < 0 || threads > kMostThreads) {
    fail(ErrorCode::InvalidArgument, "threads is {}, but must be from 0 to {}", threads,
         kMostThreads);
  }
  return make_device(choose_kernel_set(), {.threads = threads > 0 ? threads : available_threads(),
                                           .cache_bytes = core_cache_bytes()});
}

std::shared_ptr<const Device> make_device(const KernelSet& kernels, const PlanningModel& model) {
  return std::make_shared<CpuDevice>(kernels, model);
}

}  // namespace isobit::cpu
