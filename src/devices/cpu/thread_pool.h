#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

namespace isobit::cpu {

/// Runs the parts of a job on the calling thread and on workers. Part i goes to the same worker
/// each time, whose cache holds what it wrote for the last job. The caller takes over any part
/// that has not begun, so a worker that is asleep, descheduled or lost in a fork delays nothing.
class ThreadPool {
 public:
  /// Starts `threads` - 1 workers.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Calls `body(part)` for each part, of which there are at most `threads`, and waits for all.
  /// `body` must not throw. While the pool serves one caller, another does all its parts itself.
  template <class Body>
  void run(int parts, const Body& body) {
    run(parts,
        {[](const void* erased, int part) { (*static_cast<const Body*>(erased))(part); }, &body});
  }

 private:
  struct Job {
    void (*call)(const void* body, int part);
    const void* body;
  };
  struct Mailbox;

  void run(int parts, Job job);
  void stop();

  std::unique_ptr<Mailbox[]> mailboxes_;  // NOLINT(modernize-avoid-c-arrays)
  std::unique_ptr<std::vector<std::thread>> workers_;
  std::atomic<bool> is_busy_ = false;
  pid_t process_;
};

}  // namespace isobit::cpu
