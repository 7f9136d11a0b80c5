#pragma once

#include <cstdint>

// The numbers in an ONNX file, for the fields that we read. Each enum is named after its message or
// enum in the standard's schema, and tests/python/test_onnx_schema.py compares them.

namespace isobit::onnx::wire {

enum class ModelProto : std::uint32_t {
  Graph = 7,
  OpsetImport = 8,
  MetadataProps = 14,
  Functions = 25,
};

enum class OperatorSetIdProto : std::uint32_t { Domain = 1, Version = 2 };

enum class StringStringEntryProto : std::uint32_t { Key = 1, Value = 2 };

enum class FunctionProto : std::uint32_t {
  Name = 1,
  Input = 4,
  Output = 5,
  Node = 7,
  OpsetImport = 9,
  Domain = 10,
  AttributeProto = 11,
  Overload = 13,
};

enum class GraphProto : std::uint32_t {
  Node = 1,
  Initializer = 5,
  Input = 11,
  Output = 12,
  SparseInitializer = 15,
};

enum class NodeProto : std::uint32_t {
  Input = 1,
  Output = 2,
  Name = 3,
  OpType = 4,
  Attribute = 5,
  Domain = 7,
  Overload = 8,
};

enum class AttributeProto : std::uint32_t {
  Name = 1,
  F = 2,
  I = 3,
  S = 4,
  T = 5,
  G = 6,
  Floats = 7,
  Ints = 8,
  Strings = 9,
  Type = 20,
  RefAttrName = 21,
};

enum class AttributeType : std::int32_t {
  Float = 1,
  Int = 2,
  String = 3,
  Tensor = 4,
  Graph = 5,
  Floats = 6,
  Ints = 7,
  Strings = 8,
};

enum class ValueInfoProto : std::uint32_t { Name = 1, Type = 2 };

enum class TypeProto : std::uint32_t {
  TensorType = 1,
  SequenceType = 4,
  MapType = 5,
  OpaqueType = 7,
  SparseTensorType = 8,
  OptionalType = 9,
};

/// Nested in TypeProto.
enum class Tensor : std::uint32_t { ElemType = 1, Shape = 2 };

enum class TensorShapeProto : std::uint32_t { Dim = 1 };

enum class Dimension : std::uint32_t { DimValue = 1 };

enum class TensorProto : std::uint32_t {
  Dims = 1,
  DataType = 2,
  FloatData = 4,
  Int32Data = 5,
  Int64Data = 7,
  Name = 8,
  RawData = 9,
  DoubleData = 10,
  Uint64Data = 11,
  ExternalData = 13,
  DataLocation = 14,
};

enum class DataLocation : std::int32_t { External = 1 };

enum class DataType : std::int32_t {
  Undefined = 0,
  Float = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Double = 11,
  Uint32 = 12,
  Uint64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  Bfloat16 = 16,
  Float8e4m3fn = 17,
  Float8e4m3fnuz = 18,
  Float8e5m2 = 19,
  Float8e5m2fnuz = 20,
  Uint4 = 21,
  Int4 = 22,
  Float4e2m1 = 23,
  Float8e8m0 = 24,
  Uint2 = 25,
  Int2 = 26,
};

}  // namespace isobit::onnx::wire
