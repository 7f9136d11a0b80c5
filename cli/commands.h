#pragma once

#include <CLI/App.hpp>

namespace isobit::cli {

// Each adds one subcommand, which runs once the whole command line is parsed and throws on failure.
void add_run(CLI::App& app);
void add_inspect(CLI::App& app);
void add_bench(CLI::App& app);
/// Sets `status` to the exit code, which tells equal from different.
void add_compare(CLI::App& app, int& status);
void add_devices(CLI::App& app);

}  // namespace isobit::cli
