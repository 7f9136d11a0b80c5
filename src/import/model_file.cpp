#include "import/model_file.h"

#include <array>

#include "graph/text.h"
#include "import/onnx/onnx_file.h"
#include "import/tflite/tflite_file.h"

namespace isobit {
namespace {

/// Files that people mistake for a model, by how they begin.
constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kLookalikes = {{
    {"version https://git-lfs", "a Git LFS pointer; fetch the real file with 'git lfs pull'"},
    {"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint or a Keras model; export it first"},
    {"\x80\x02", "a Python pickle, such as a PyTorch checkpoint; export it first"},
    {"\x89HDF", "an HDF5 file, such as a Keras model; convert it first"},
    {"GGUF", "a GGUF file"},
    {"\x1f\x8b", "a gzip archive; unpack it first"},
    {"<!DOCTYPE", "a web page; the download went wrong"},
    {"<html", "a web page; the download went wrong"},
    {"\xff\xd8\xff", "a JPEG picture"},
    {"\x89PNG", "a PNG picture"},
    {"\x93NUMPY", "a NumPy array"},
}};

}  // namespace

std::unique_ptr<const ModelFile> open_model_file(const SharedBytes& bytes,
                                                 const ImportSettings& settings) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  require(!content.empty(), "the file is empty");
  if (tflite::has_identifier(bytes.span())) return tflite::open(bytes, settings);
  require(content.size() < 8 || content.substr(4, 4) != "ORTM",
          "not a TFLite or ONNX model, but one in ONNX Runtime's own format; use the .onnx file");
  if (onnx::has_first_field(bytes.span())) return onnx::open(bytes, settings);
  for (const auto& [start, what] : kLookalikes) {
    require(!content.starts_with(start), "not a TFLite or ONNX model, but {}", what);
  }
  fail(ErrorCode::InvalidModel, "not a TFLite or ONNX model: it begins like neither");
}

}  // namespace isobit
