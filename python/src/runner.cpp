#include "runner.h"

namespace isobit::python {

/// Has sole use of one request for the length of a call.
class Runner::Lease {
 public:
  explicit Lease(Runner& runner) : idle_(runner.idle_) {
    if (idle_.empty()) {
      // With room for every request, the destructor cannot fail.
      idle_.reserve(++runner.request_count_);
      request_ = std::make_unique<ArrayRequest>(runner.model_);
    } else {
      request_ = std::move(idle_.back());
      idle_.pop_back();
      request_->reset();
    }
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { idle_.push_back(std::move(request_)); }

  ArrayRequest* operator->() const { return request_.get(); }

 private:
  std::vector<std::unique_ptr<ArrayRequest>>& idle_;
  std::unique_ptr<ArrayRequest> request_;
};

nb::list Runner::run(nb::handle inputs, std::optional<double> timeout) {
  return Lease(*this)->run(inputs, timeout);
}

std::vector<LayerProfile> Runner::profile(nb::handle inputs) {
  return Lease(*this)->profile(inputs);
}

}  // namespace isobit::python
