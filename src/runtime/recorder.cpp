#include "runtime/recorder.h"

namespace isobit {
namespace {

using Region = Location::Region;

constexpr Index kUnused = -1;

}  // namespace

Location Recorder::activation(Index bytes) {
  lifetimes_.push_back({bytes, kUnused, kUnused});
  return {Region::Activation, std::ssize(lifetimes_) - 1};
}

Location Recorder::constant(const std::shared_ptr<const Constant>& constant) {
  const auto [entry, is_new] = constants_.try_emplace(constant, std::ssize(program_.constants));
  if (is_new) program_.constants.push_back(constant->resident_bytes());
  return {Region::Constant, entry->second};
}

void Recorder::touch(Index activation) {
  Lifetime& lifetime = lifetimes_[activation];
  lifetime.last = static_cast<Index>(here());
  if (lifetime.first == kUnused) lifetime.first = lifetime.last;
  if (!loops_.empty() && lifetime.first < static_cast<Index>(loops_.back().top)) {
    loops_.back().carried.push_back(activation);
  }
}

std::size_t Recorder::argument(Location place) {
  if (place.region == Region::Activation) touch(place.index);
  program_.arguments.push_back(place);
  return program_.arguments.size() - 1;
}

void Recorder::launch(Launch launch, std::span<const Location> buffers) {
  const std::size_t first = program_.arguments.size();
  for (const Location place : buffers) argument(place);
  if (!scratch_) scratch_ = activation(0);
  Index& reserved = lifetimes_[scratch_->index].bytes;
  reserved = std::max(reserved, launch.scratch_bytes);
  argument(*scratch_);
  program_.tasks.emplace_back(
      LaunchTask{std::move(launch.kernel), first, buffers.size() + 1, std::move(launch.layers)});
}

void Recorder::copy(Location source, Location target, Index bytes) {
  program_.tasks.emplace_back(CopyTask{argument(source), argument(target), bytes});
}

void Recorder::copy_to_slot(Location source, Location target, Index bytes, Location slot,
                            Index slots) {
  // The slots that earlier turns wrote must outlast this turn and the next.
  if (target.region == Region::Activation && !loops_.empty()) {
    Lifetime& lifetime = lifetimes_[target.index];
    if (lifetime.first == kUnused) lifetime.first = static_cast<Index>(loops_.back().top) - 1;
  }
  program_.tasks.emplace_back(
      CopyTask{argument(source), argument(target), bytes, argument(slot), slots});
}

std::size_t Recorder::jump() {
  program_.tasks.emplace_back(JumpTask{});
  return here() - 1;
}

std::size_t Recorder::jump_unless(Location condition) {
  program_.tasks.emplace_back(BranchTask{argument(condition)});
  return here() - 1;
}

void Recorder::land(std::size_t jump) {
  Task& task = program_.tasks[jump];
  auto* branch = std::get_if<BranchTask>(&task);
  (branch != nullptr ? branch->label : std::get<JumpTask>(task).label) = here();
}

void Recorder::begin_loop() { loops_.push_back({here(), {}}); }

void Recorder::end_loop() {
  const OpenLoop loop = std::move(loops_.back());
  loops_.pop_back();
  for (const Index activation : loop.carried) touch(activation);
  program_.tasks.emplace_back(JumpTask{loop.top});
}

Program Recorder::finish() && {
  const MemoryPlan plan = plan_memory(lifetimes_);
  for (Location& place : program_.arguments) {
    if (place.region == Region::Activation) place.index = plan.offsets[place.index];
  }
  program_.activation_bytes = plan.bytes;
  return std::move(program_);
}

}  // namespace isobit
