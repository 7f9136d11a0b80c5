"""The real models under test, as paths in ISOBIT_MODELS."""

# Every node of these is exact, so their outputs have committed hashes.
EXACT_MODELS = [
    "deeplab/deeplabv3_mnv2_dm05_pascal_quant.tflite",
    "mlperf_ad/ad01_int8.tflite",
    "mlperf_kws/kws_ref_model.tflite",
    "mlperf_resnet/pretrainedResnet_large_int8.tflite",
    "mlperf_resnet/pretrainedResnet_quant.tflite",
    "mlperf_vww/vww_96_int8.tflite",
    "mobilenet_v1_025_128_keras/mbnet128_0.25_q.tflite",
    "mobilenet_v1_uint8/mobilenet_v1_0.25_128_quant.tflite",
    "mobilenet_v1_uint8/mobilenet_v1_0.5_160_quant.tflite",
    "mobilenet_v2_int8/tf2_mobilenet_v2_1.0_224_ptq.tflite",
    "mobilenet_v2_qdq_pair/mobilenet_v2_1.0_224_int8_per_tensor.tflite",
    "mobilenet_v2_uint8/mobilenet_v2_1.0_224_quant.tflite",
    "mobilenet_v3_small/v3-small_224_1.0_uint8.tflite",
]
