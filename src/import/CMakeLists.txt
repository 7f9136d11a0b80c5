isobit_add_layer(isobit_import
  SOURCES
    model_file.cpp
    onnx/attention_ops.cpp
    onnx/context.cpp
    onnx/control_ops.cpp
    onnx/elementwise_ops.cpp
    onnx/external_data.cpp
    onnx/indexing_ops.cpp
    onnx/layout_ops.cpp
    onnx/link.cpp
    onnx/matrix_ops.cpp
    onnx/normalization_ops.cpp
    onnx/onnx_file.cpp
    onnx/quantized_ops.cpp
    onnx/reader.cpp
    onnx/recurrent_ops.cpp
    onnx/reduction_ops.cpp
    onnx/resize_ops.cpp
    onnx/sampling_ops.cpp
    onnx/scaling.cpp
    onnx/signal_ops.cpp
    onnx/tensors.cpp
    onnx/window_ops.cpp
    tflite/complex.cpp
    tflite/context.cpp
    tflite/control_ops.cpp
    tflite/converters.cpp
    tflite/detection_ops.cpp
    tflite/elementwise_ops.cpp
    tflite/filter_ops.cpp
    tflite/index_ops.cpp
    tflite/layer_ops.cpp
    tflite/layout_ops.cpp
    tflite/outline.cpp
    tflite/reader.cpp
    tflite/rearranging_ops.cpp
    tflite/recurrent_ops.cpp
    tflite/tflite_file.cpp
    tflite/weights.cpp
  USES isobit_graph)
find_path(ISOBIT_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
target_include_directories(isobit_import SYSTEM PRIVATE ${ISOBIT_PROTOZERO_INCLUDE})
isobit_add_schema(isobit_import tflite/schema.fbs)
# FlexBuffers would otherwise need FlatBuffers' compiled library, to parse numbers from text.
target_compile_definitions(isobit_import PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
