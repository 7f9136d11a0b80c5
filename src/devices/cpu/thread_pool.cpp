#include "devices/cpu/thread_pool.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <system_error>
#include <tuple>

namespace isobit::cpu {
namespace {

/// Long enough to bridge the gap between two tasks, or two calls in a tight loop. Waking a thread
/// that has gone to sleep takes several times as long.
constexpr std::chrono::microseconds kSpinTime{20};

enum State : std::uint32_t { Idle, Asleep, Posted, Running, Awaited, Stopping };

using Word = std::atomic<std::uint32_t>;

// std::atomic's own wait can miss a wake-up in libstdc++ 12, and yields for a time that is not ours
// to bound.
void sleep_while(Word& word, State value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}
void wake(Word& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX); }

bool change(Word& word, State from, State to) {
  std::uint32_t expected = from;
  return word.compare_exchange_strong(expected, to, std::memory_order_acq_rel);
}

/// Waits while `word` is `value`: spinning at first, then asleep with `word` set to `sleeping`.
void wait_while(Word& word, State value, State sleeping) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < 16; ++spin) {
      if (word.load(std::memory_order_acquire) != value) return;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  if (!change(word, value, sleeping)) return;
  while (word.load(std::memory_order_acquire) == sleeping) sleep_while(word, sleeping);
}

}  // namespace

/// Two cache lines wide, as some cores fetch them in pairs.
struct alignas(128) ThreadPool::Mailbox {
  Word state = Idle;
  Job job{};

  void post(State message) {
    if (state.exchange(message, std::memory_order_acq_rel) == Asleep) wake(state);
  }

  void serve(int part) {
    while (state.load(std::memory_order_acquire) != Stopping) {
      wait_while(state, Idle, Asleep);
      if (!change(state, Posted, Running)) continue;
      job.call(job.body, part);
      if (state.exchange(Idle, std::memory_order_acq_rel) == Awaited) wake(state);
    }
  }
};

ThreadPool::ThreadPool(int threads)
    : mailboxes_(std::make_unique<Mailbox[]>(threads)),  // NOLINT(modernize-avoid-c-arrays)
      workers_(std::make_unique<std::vector<std::thread>>()),
      process_(getpid()) {
  workers_->reserve(threads - 1);
  try {
    for (int part = 1; part < threads; ++part) {
      workers_->emplace_back([this, part] { mailboxes_[part].serve(part); });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The system allows no more threads. The caller will take the parts of the missing ones.
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() {
  // A forked child has the handles but not the threads, and can neither join nor destroy them.
  if (getpid() != process_) {
    std::ignore = workers_.release();
    return;
  }
  stop();
}

void ThreadPool::stop() {
  for (std::size_t i = 0; i < workers_->size(); ++i) mailboxes_[i + 1].post(Stopping);
  for (std::thread& worker : *workers_) worker.join();
}

void ThreadPool::run(int parts, Job job) {
  if (is_busy_.exchange(true, std::memory_order_acquire)) {
    for (int part = 0; part < parts; ++part) job.call(job.body, part);
    return;
  }
  for (int part = 1; part < parts; ++part) {
    mailboxes_[part].job = job;
    mailboxes_[part].post(Posted);
  }
  job.call(job.body, 0);
  for (int part = 1; part < parts; ++part) {
    Word& state = mailboxes_[part].state;
    if (state.load(std::memory_order_relaxed) == Posted && change(state, Posted, Idle)) {
      job.call(job.body, part);
    }
  }
  for (int part = 1; part < parts; ++part) wait_while(mailboxes_[part].state, Running, Awaited);
  is_busy_.store(false, std::memory_order_release);
}

}  // namespace isobit::cpu
