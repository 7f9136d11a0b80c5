#include "ctrl_c.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

namespace isobit::python {
namespace {

struct sigaction python_action;
std::atomic<Request*> running_request = nullptr;
/// The signal may go to any thread, whose handler must finish before the request can go away.
std::atomic<int> active_handlers = 0;

void on_ctrl_c(int signal) {
  ++active_handlers;
  python_action.sa_handler(signal);
  if (Request* request = running_request) request->cancel();
  --active_handlers;
}

bool is_plain_handler(const struct sigaction& action) {
  return (action.sa_flags & SA_SIGINFO) == 0 && action.sa_handler != SIG_DFL &&
         action.sa_handler != SIG_IGN && action.sa_handler != on_ctrl_c;
}

}  // namespace

CancelOnCtrlC::CancelOnCtrlC(Request& request) {
  if (gettid() != getpid()) return;
  struct sigaction action = {};
  if (sigaction(SIGINT, nullptr, &action) != 0 || !is_plain_handler(action)) return;
  python_action = action;
  running_request = &request;
  action.sa_handler = on_ctrl_c;
  is_installed_ = sigaction(SIGINT, &action, nullptr) == 0;
}

CancelOnCtrlC::~CancelOnCtrlC() {
  if (!is_installed_) return;
  sigaction(SIGINT, &python_action, nullptr);
  running_request = nullptr;
  while (active_handlers != 0) std::this_thread::yield();
}

}  // namespace isobit::python
