"""The real models under test, as paths in ISOBIT_MODELS."""

# Every node of these is exact, so their outputs have committed hashes.
EXACT_MODELS = [
    "deeplab/deeplabv3_mnv2_dm05_pascal_quant.tflite",
    "ds_cnn_int16x8/ds_cnn_quantized.tflite",
    "lstm_mnist_int8/keras_lstm_mnist_ptq.tflite",
    "mlperf_ad/ad01_int8.tflite",
    "mlperf_kws/kws_ref_model.tflite",
    "mlperf_resnet/pretrainedResnet_large_int8.tflite",
    "mlperf_resnet/pretrainedResnet_quant.tflite",
    "mlperf_vww/vww_96_int8.tflite",
    "mobilenet_v1_025_128_keras/mbnet128_0.25_q.tflite",
    "mobilenet_v1_uint8/mobilenet_v1_0.25_128_quant.tflite",
    "mobilenet_v1_uint8/mobilenet_v1_0.5_160_quant.tflite",
    "mobilenet_v2_int8/tf2_mobilenet_v2_1.0_224_ptq.tflite",
    "mobilenet_v2_qdq_pair/mobilenet_v2_1.0_224_int8_per_tensor.onnx",
    "mobilenet_v2_qdq_pair/mobilenet_v2_1.0_224_int8_per_tensor.tflite",
    "mobilenet_v2_uint8/mobilenet_v2_1.0_224_quant.tflite",
    "mobilenet_v3_small/v3-small_224_1.0_uint8.tflite",
    "movenet/movenet_single_pose_lightning_ptq.tflite",
    "onnx_shufflenet_v2_int8/shufflenet-v2-12-int8.onnx",
]

SSD = "ssd_mobilenet_v1/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite"
YAMNET = "yamnet/yamnet_audio_classifier_with_metadata.tflite"

# Exact but for a float end. Each maps to the span of its operators that is exact.
PARTLY_EXACT_MODELS = {SSD: slice(None, -1), YAMNET: slice(13, None)}

FLOAT_MODELS = [
    "blazeface/face_detection_full_range_sparse.tflite",
    "blazeface/face_detection_short_range.tflite",
    "deeplab/deeplabv3.tflite",
    "mlperf_ad/ad01_fp32.tflite",
    "mlperf_resnet/pretrainedResnet.tflite",
    "mlperf_vww/vww_96_float.tflite",
    "mobilenet_v1_025_128_keras/mbnet128_0.25_f.tflite",
    "movie_review/movie_review.tflite",
]

DYNAMIC_RANGE_MODELS = [
    "esrgan/compressed_esrgan.tflite",
    "mlperf_ad/model_ToyCar_quant.tflite",
    "mlperf_kws/kws_ref_model_float32.tflite",
]
