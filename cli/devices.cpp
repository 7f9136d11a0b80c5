#include <memory>

#include "commands.h"
#include "options.h"
#include "text.h"

namespace isobit::cli {
namespace {

void print_text() {
  Table table("<<");
  for (const auto& [name, description] : devices()) table.add({name, description});
  table.print();
}

Json devices_json() {
  Json list = Json::array();
  for (const auto& [name, description] : devices()) {
    list.push_back({{"name", name}, {"description", description}});
  }
  return {{"devices", list}};
}

}  // namespace

void add_devices(CLI::App& app) {
  const auto json = std::make_shared<bool>(false);
  CLI::App& command = *app.add_subcommand("devices", "List the devices on this machine");
  add_json_flag(command, *json);

  command.callback([json] {
    if (*json) {
      print_json(devices_json());
    } else {
      print_text();
    }
  });
}

}  // namespace isobit::cli
