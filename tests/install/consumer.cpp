// Uses the installed headers and library: runs a model on two devices, and catches an error.

#include <isobit/isobit.h>

#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <vector>

namespace {

std::vector<std::byte> run_on(const char* path, const char* device) {
  const isobit::Model model = isobit::load(path, {.device = device});
  const isobit::TensorInfo& input = model.inputs().at(0);
  const std::vector<std::byte> pixels(input.bytes(), std::byte{7});
  isobit::Request request = model.request();
  request.bind_input(0, {input.dtype, pixels});
  request.run();
  const auto output = request.output(0).bytes;
  return {output.begin(), output.end()};
}

bool refuses_an_empty_model() {
  try {
    isobit::load(std::span<const std::byte>{});
  } catch (const isobit::Error& error) {
    return error.code() == isobit::ErrorCode::InvalidModel;
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  const bool works = argc == 2 && run_on(argv[1], "cpu") == run_on(argv[1], "reference") &&
                     refuses_an_empty_model();
  std::cout << "Installed Isobit " << isobit::version() << (works ? " works\n" : " fails\n");
  return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
