#include "metadata.h"

#include <zip.h>

#include <cctype>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "failure.h"
#include "tflite_metadata_generated.h"

namespace isobit::cli {
namespace {

/// The elements of a list that may be absent.
template <class T>
auto items(const flatbuffers::Vector<T>* list) {
  std::vector<typename flatbuffers::Vector<T>::return_type> result;
  for (flatbuffers::uoffset_t i = 0; list != nullptr && i < list->size(); ++i) {
    result.push_back(list->Get(i));
  }
  return result;
}

Metadata convert(const schema::SubgraphMetadata& graph) {
  Metadata metadata;
  const auto inputs = items(graph.inputs());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    for (const auto* unit : items(inputs[index]->process_units())) {
      if (const auto* options = unit->options_as_Normalization()) {
        metadata.normalizations[index] = {items(options->mean()), items(options->std())};
      }
    }
  }
  const auto outputs = items(graph.outputs());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    for (const auto* file : items(outputs[index]->associated_files())) {
      // The first is the default; any others are translations.
      if (file->role() == schema::FileRole::AxisLabels && file->name() != nullptr) {
        metadata.label_files.try_emplace(index, file->name()->str());
      }
    }
  }
  return metadata;
}

/// ONNX's own image properties, and those of the commonest exporter whose pixels run from 0 to 1.
Metadata read_onnx_properties(const Model& model) {
  const auto property = [&](std::string_view name) {
    std::string value;
    for (const std::byte each : model.metadata(name)) {
      value += static_cast<char>(std::tolower(static_cast<int>(each)));
    }
    return value;
  };
  const std::map<std::string, Normalization> ranges = {{"nominalrange_0_255", {{0}, {1}}},
                                                       {"normalized_0_1", {{0}, {255}}},
                                                       {"normalized_1_1", {{127.5F}, {127.5F}}}};
  std::string range = property("Image.NominalPixelRange");
  if (range.empty() && property("author") == "ultralytics") range = "normalized_0_1";

  Metadata metadata;
  metadata.bgr = property("Image.BitmapPixelFormat") == "bgr8";
  for (std::size_t index = 0; ranges.contains(range) && index < model.inputs().size(); ++index) {
    metadata.normalizations[index] = ranges.at(range);
  }
  return metadata;
}

}  // namespace

Metadata read_metadata(const Model& model, Notes& notes) {
  if (model.summary().format == "onnx") return read_onnx_properties(model);
  const auto entry = model.metadata("TFLITE_METADATA");
  if (entry.empty()) return {};
  // The copy is aligned, which the entry need not be within the model's file.
  std::vector<std::uint8_t> buffer(entry.size());
  std::memcpy(buffer.data(), entry.data(), entry.size());
  flatbuffers::Verifier verifier(buffer.data(), buffer.size());
  if (!schema::VerifyModelMetadataBuffer(verifier)) {
    notes.emplace_back("the model's metadata is damaged, and was ignored");
    return {};
  }
  const auto graphs = items(schema::GetModelMetadata(buffer.data())->subgraphs());
  return graphs.empty() ? Metadata{} : convert(*graphs.front());
}

std::string read_packed_file(const std::filesystem::path& model, const std::string& name,
                             std::size_t max_bytes) {
  // A pipe is used up by now, and opening it again could wait for ever.
  if (!std::filesystem::is_regular_file(model)) fail("the model is not a regular file");
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open(model.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) fail("the model's file does not end with a valid zip archive");

  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(archive.get(), name.c_str(), 0), zip_fclose);
  zip_stat_t status;
  if (!file || zip_stat(archive.get(), name.c_str(), 0, &status) != 0) {
    fail("{}", zip_strerror(archive.get()));
  }
  if (status.size > max_bytes) fail("it is larger than the limit of {} MiB", max_bytes >> 20);

  std::string content(status.size, '\0');
  char beyond = 0;  // The checksum is only compared on reaching the end.
  if (zip_fread(file.get(), content.data(), content.size()) < 0 ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    fail("it is damaged: {}", zip_file_strerror(file.get()));
  }
  return content;
}

}  // namespace isobit::cli
