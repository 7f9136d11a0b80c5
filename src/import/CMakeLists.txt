isobit_add_layer(isobit_import
  SOURCES
    model_file.cpp
    tflite/context.cpp
    tflite/elementwise_ops.cpp
    tflite/layer_ops.cpp
    tflite/layout_ops.cpp
    tflite/reader.cpp
    tflite/tflite_file.cpp
  USES isobit_graph)
isobit_add_schema(isobit_import tflite/schema.fbs)
