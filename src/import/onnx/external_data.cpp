#include "import/onnx/external_data.h"

#include <algorithm>

#include "graph/text.h"

namespace isobit::onnx {
namespace {

using Path = std::filesystem::path;

Path real_path(const Path& path) {
  std::error_code error;
  Path real = std::filesystem::canonical(path, error);
  if (error) fail(ErrorCode::Io, "{}", error.message());
  return real;
}

bool lies_in(const Path& file, const Path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

}  // namespace

Path locate_external_data(const std::optional<Path>& model, std::string_view location) {
  if (!model) {
    fail(ErrorCode::InvalidArgument, "a model with external data must be loaded from its path");
  }
  const Path relative = Path(location).lexically_normal();
  require(!relative.empty() && relative.is_relative() && *relative.begin() != "..",
          "it must be a relative path inside the model's folder");
  const Path folder = real_path(model->has_parent_path() ? model->parent_path() : ".");
  Path file = real_path(folder / relative);
  require(lies_in(file, folder) || lies_in(file, real_path(*model).parent_path()),
          "it is a link that leads outside the model's folder; copy the file there instead");
  return file;
}

}  // namespace isobit::onnx
