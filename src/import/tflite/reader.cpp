#include "import/tflite/reader.h"

#include <algorithm>
#include <map>

namespace isobit::tflite {
namespace {

constexpr std::uint32_t kSchemaVersion = 3;
/// The most that a front end allows; compositions may use more.
constexpr Index kMaxFileRank = kMaxRank / 2;

DType dtype_of(wire::TensorType type) {
  using enum wire::TensorType;
  static const std::map<wire::TensorType, DType> kTypes = {
      {FLOAT32, DType::Float32}, {FLOAT16, DType::Float16}, {BOOL, DType::Bool},
      {INT8, DType::Int8},       {UINT8, DType::UInt8},     {INT16, DType::Int16},
      {UINT16, DType::UInt16},   {INT32, DType::Int32},     {UINT32, DType::UInt32},
      {INT64, DType::Int64},     {UINT64, DType::UInt64},   {INT4, DType::Int8},
      {INT2, DType::Int8},       {UINT4, DType::UInt8},     {COMPLEX64, kComplex},
      {RESOURCE, DType::Int32}};
  const auto known = kTypes.find(type);
  require_supported(known != kTypes.end(), "tensors of type {} ({}) are not supported",
                    wire::EnumNameTensorType(type), static_cast<int>(type));
  return known->second;
}

Element element_of(const wire::Tensor& tensor) {
  Element element(dtype_of(tensor.type()));
  const wire::QuantizationParameters* quantization = tensor.quantization();
  // A wider type is a bias, whose scale follows from those of the input and the weights.
  if (quantization == nullptr || !is_integer(element.dtype) || size_of(element.dtype) > 2 ||
      quantization->details_as_BlockwiseQuantization() != nullptr) {
    return element;
  }
  require_supported(quantization->details_type() == wire::QuantizationDetails::NONE,
                    "custom and multi-axis quantisation are not supported");
  const Index count = size(quantization->scale());
  // A single scale of zero is how converters write "not quantised".
  if (count == 0 || (count == 1 && quantization->scale()->Get(0) == 0)) return element;
  const Indices zero_points = to_indices(quantization->zero_point());
  require(zero_points.size() <= 1 || std::ssize(zero_points) == count,
          "{} scales have {} zero points", count, zero_points.size());
  element.scales.assign(quantization->scale()->begin(), quantization->scale()->end());
  element.zero_points.resize(count);
  for (Index i = 0; i < count && !zero_points.empty(); ++i) {
    element.zero_points[i] = static_cast<std::int32_t>(std::clamp(
        zero_points[zero_points.size() > 1 ? i : 0], lowest(DType::Int32), highest(DType::Int32)));
  }
  if (count > 1) element.axis = quantization->quantized_dimension();
  return element;
}

}  // namespace

Reader::Reader(SharedBytes bytes) : bytes_(std::move(bytes)) {
  // A file past FlatBuffers' 2 GB keeps its weights after the flatbuffer.
  const std::size_t size = std::min<std::size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes_.data()), size);
  require(wire::VerifyModelBuffer(verifier),
          "the TFLite file is truncated or damaged: its {} bytes fail verification", bytes_.size());
  model_ = wire::GetModel(bytes_.data());
  require_supported(model_->version() == kSchemaVersion, "TFLite schema version {} is not {}",
                    model_->version(), kSchemaVersion);
}

SharedBytes Reader::buffer(Index index) const {
  if (index == 0 && size(model_->buffers()) == 0) return {};
  const wire::Buffer& buffer = *at(model_->buffers(), index, "buffer");
  // An offset of 1 is the format's mark for "none".
  if (buffer.offset() > 1) {
    require(buffer.offset() <= bytes_.size() && buffer.size() <= bytes_.size() - buffer.offset(),
            "the TFLite file is truncated: buffer {} lies past its end", index);
    return bytes_.part(bytes_.span().subspan(buffer.offset(), buffer.size()));
  }
  if (buffer.data() == nullptr) return {};
  return bytes_.part(std::as_bytes(std::span(buffer.data()->data(), buffer.data()->size())));
}

std::string Reader::op_name(const wire::Operator& op) const {
  const wire::OperatorCode& code = *at(model_->operator_codes(), op.opcode_index(), "op code");
  // Codes below 127 may be in the old field only.
  const auto builtin = std::max(code.builtin_code(),
                                static_cast<wire::BuiltinOperator>(code.deprecated_builtin_code()));
  if (builtin == wire::BuiltinOperator::CUSTOM) {
    return text("custom op '{}'", string_of(code.custom_code()));
  }
  const std::string name = wire::EnumNameBuiltinOperator(builtin);
  return name.empty() ? text("builtin {}", static_cast<int>(builtin)) : name;
}

int packed_bits(wire::TensorType type) {
  if (type == wire::TensorType::INT2) return 2;
  return type == wire::TensorType::INT4 || type == wire::TensorType::UINT4 ? 4 : 0;
}

Type type_of(const wire::Tensor& tensor) {
  Type type{element_of(tensor), to_indices(tensor.shape())};
  if (type.rank() > kMaxFileRank) {
    fail(ErrorCode::LimitExceeded, "rank {} is past the limit of {}", type.rank(), kMaxFileRank);
  }
  check_type(type);
  return type;
}

std::string tensor_name(const wire::SubGraph& subgraph, Index index) {
  std::string name = string_of(at(subgraph.tensors(), index, "tensor")->name());
  return name.empty() ? text("tensor_{}", index) : name;
}

}  // namespace isobit::tflite
