#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <exception>
#include <new>
#include <ranges>
#include <string_view>
#include <system_error>

#include "commands.h"
#include "isobit/isobit.h"
#include "text.h"

namespace isobit::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

void print_error(std::string_view message) {
  std::fputs("isobit: ", stderr);
  for (const auto line : std::views::split(message, '\n')) {
    std::fprintf(stderr, "%s\n", printable({line.begin(), line.end()}).c_str());
  }
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs quantised neural networks.", "isobit");
  app.set_version_flag("--version", fmt::format("isobit {}", version()));
  // With a minimum of one, a mistyped subcommand would be reported as a missing one.
  app.require_subcommand(0, 1);
  add_run(app);
  add_inspect(app);
  add_bench(app);
  int status = 0;
  add_compare(app, status);
  add_devices(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    print_error(fmt::format("{}\nRun with --help for the usage.", error.what()));
    return kUsageError;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kUsageError;
  }
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
  return status;
}

}  // namespace
}  // namespace isobit::cli

int main(int argc, char** argv) {
  try {
    return isobit::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("isobit: out of memory\n", stderr);
  } catch (const std::exception& error) {
    isobit::cli::print_error(error.what());
  }
  return isobit::cli::kFailure;
}
