#pragma once

#include "isobit/request.h"

namespace isobit::python {

/// While it lives, SIGINT cancels a request as well as reaching Python, whose handlers cannot run
/// until a call returns. It costs a few system calls, and does nothing off the main thread or if
/// the signal has no handler. The cancellation may come too late, and so meet the next run.
class CancelOnCtrlC {
 public:
  explicit CancelOnCtrlC(Request& request);
  CancelOnCtrlC(const CancelOnCtrlC&) = delete;
  CancelOnCtrlC& operator=(const CancelOnCtrlC&) = delete;
  ~CancelOnCtrlC();

 private:
  bool is_installed_ = false;
};

}  // namespace isobit::python
