#include "runtime/executor.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "graph/text.h"

namespace isobit {
namespace {

LayerProfile profile_line(const Layer& layer, const std::vector<Source>& sources) {
  auto [nodes, op] = names_and_ops(sources, layer.sources);
  return {.nodes = std::move(nodes),
          .op = std::move(op),
          .kernel = layer.kernel,
          .output = to_string(layer.output),
          .multiply_adds = layer.multiply_adds};
}

}  // namespace

Executor::Executor(const Program& program, std::byte* activations)
    : program_(&program),
      arguments_(program_->arguments.size()),
      input_sites_(program_->inputs.size()),
      output_sites_(program_->outputs.size()) {
  for (std::size_t site = 0; site < arguments_.size(); ++site) {
    const auto [region, index] = program_->arguments[site];
    switch (region) {
      case Location::Region::Constant:
        arguments_[site] = const_cast<std::byte*>(program_->constants[index].data());
        break;
      case Location::Region::Activation:
        arguments_[site] = activations + index;
        break;
      case Location::Region::Input:
        input_sites_[index].push_back(site);
        break;
      case Location::Region::Output:
        output_sites_[index].push_back(site);
        break;
    }
  }
}

void Executor::bind_input(std::size_t index, const std::byte* memory) {
  for (const std::size_t site : input_sites_[index]) {
    arguments_[site] = const_cast<std::byte*>(memory);
  }
}

void Executor::bind_output(std::size_t index, std::byte* memory) {
  for (const std::size_t site : output_sites_[index]) arguments_[site] = memory;
}

void Executor::copy(const CopyTask& task) const {
  Index slot = 0;
  if (task.slot) std::memcpy(&slot, arguments_[*task.slot], sizeof(slot));
  require(slot >= 0 && slot < task.slots, "a loop takes more than its {} turns", task.slots);
  std::copy_n(arguments_[task.source], task.bytes, arguments_[task.target] + slot * task.bytes);
}

std::size_t Executor::execute(std::size_t position, std::span<double> layer_seconds) const {
  const Task& task = program_->tasks[position];
  if (const auto* launch = std::get_if<LaunchTask>(&task)) {
    const auto buffers =
        std::span(arguments_).subspan(launch->first_argument, launch->argument_count);
    in_context([&] { return describe(program_->sources, launch->layers.front().sources); },
               [&] { launch->kernel->run({buffers, layer_seconds}); });
  } else if (const auto* branch = std::get_if<BranchTask>(&task)) {
    if (*arguments_[branch->condition] == std::byte{0}) return branch->label;
  } else if (const auto* jump = std::get_if<JumpTask>(&task)) {
    return jump->label;
  } else {
    copy(std::get<CopyTask>(task));
  }
  return position + 1;
}

void Executor::run(Interrupt& interrupt) {
  for (std::size_t i = 0; i < program_->tasks.size(); i = execute(i, {})) interrupt.check();
}

std::vector<LayerProfile> Executor::profile(Interrupt& interrupt) {
  // Timing comes first and describing after, so that the run sees the caches that a real one does.
  const std::vector<Task>& tasks = program_->tasks;
  std::vector<std::vector<double>> shares;
  for (const Task& task : tasks) {
    const auto* launch = std::get_if<LaunchTask>(&task);
    shares.emplace_back(launch != nullptr ? launch->layers.size() : 0);
  }
  std::vector<std::chrono::duration<double>> elapsed(tasks.size());
  std::vector<bool> has_run(tasks.size());
  for (std::size_t i = 0, next = 0; i < tasks.size(); i = next) {
    interrupt.check();
    const auto start = std::chrono::steady_clock::now();
    next = execute(i, shares[i].size() > 1 ? std::span(shares[i]) : std::span<double>());
    elapsed[i] += std::chrono::steady_clock::now() - start;
    has_run[i] = true;
  }

  std::vector<LayerProfile> lines;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (!has_run[i]) continue;
    const double total = std::accumulate(shares[i].begin(), shares[i].end(), 0.0);
    for (std::size_t layer = 0; layer < shares[i].size(); ++layer) {
      LayerProfile& line = lines.emplace_back(
          profile_line(std::get<LaunchTask>(tasks[i]).layers[layer], program_->sources));
      line.task = i;
      line.seconds = elapsed[i].count() * (total > 0 ? shares[i][layer] / total : 1);
    }
  }
  return lines;
}

}  // namespace isobit
