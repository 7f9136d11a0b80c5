"""Ops that work by position, order or overlap."""

from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as s

from agreement import SUM_ERROR, random_array
from tflite_builder import BOOL, FLOAT32, INT32, Type
from tflite_case import Case, fixed, given, quantised, varying

INT64 = Type("int64")


def positions(shape, sizes, seed=0):
    return given(np.random.default_rng(seed).integers(0, sizes, shape))


def reading_cases(type_):
    x = varying(type_)

    def case(op, operands, options=None, output=type_, **more):
        return Case(op, operands, output, options, exact=True, **more)

    for axis, shared, shape in [(1, 1, (2, 4)), (3, 1, (2, 3, 2)), (2, -1, (2, 9, 3))]:
        options, note = s.GatherOptionsT(axis, shared), f"{type_.dtype}-{axis}-{shared}"
        yield case("GATHER", [x, positions(shape, 5)], options, note=note)
    for sizes in ([2, 9], [2, 9, 11, 5]):
        operands = [x, positions((3, 4, len(sizes)), sizes)]
        yield case("GATHER_ND", operands, note=f"{type_.dtype}-{len(sizes)}")
    tied = replace(x, values=(x.values // 2).astype(type_.dtype))
    yield case("TOPK_V2", [tied, fixed(3)], output=[type_, INT32])
    for shape, start in [((1, 3, 11, 5), [1, 2, 0, 0]), ((2, 4, 3, 2), [5, -1, 9, 1])]:
        operands = [x, varying(type_, shape, 1), given(start)]
        yield case("DYNAMIC_UPDATE_SLICE", operands, note=f"{type_.dtype}-{shape}", optimised=True)


def embedding_cases():
    ids, table = positions(7, 12), random_array((12, 8), "int8")
    scales = np.linspace(0.01, 0.1, 12)
    for note, weights in {
        "float": fixed(table, FLOAT32),
        "int8": fixed(table, Type("int8", 0.1)),
        "per-row": fixed(table, Type("int8", scales)),
        "int4": fixed(table // 16, Type("int4", scales)),
        "int2": fixed(table // 64, Type("int2", scales)),
    }.items():
        yield Case("EMBEDDING_LOOKUP", [ids, weights], FLOAT32, exact=True, note=note)
    stored = fixed(table, Type("int8", 0.1))
    yield Case("EMBEDDING_LOOKUP", [ids, stored], stored.type, exact=True, note="quantised")


def writing_cases():
    x = varying(FLOAT32, (6, 3))
    yield Case("SCATTER_ND", [positions((6, 2), [2, 2]), x, [2, 4, 3]], FLOAT32)
    yield Case("SCATTER_ND", [positions((9, 1), 4), varying(BOOL, 9), [5]], BOOL)
    options = s.SparseToDenseOptionsT()
    operands = [given([[0, 1], [2, 3]]), [3, 4], varying(FLOAT32, 2), fixed(9, FLOAT32)]
    yield Case("SPARSE_TO_DENSE", operands, FLOAT32, options, True)
    yield Case("SPARSE_TO_DENSE", [given([1, 4]), [6], fixed(7), fixed(-1)], INT32, options)
    for axis in (-1, 1):
        operands = [given([[0, 3, -1], [2, 4, 1]]), fixed(4), fixed(5, FLOAT32), fixed(-1, FLOAT32)]
        yield Case("ONE_HOT", operands, FLOAT32, s.OneHotOptionsT(axis), True, note=f"{axis}")
    yield Case("SEGMENT_SUM", [x, given([0, 0, 1, 2, 2, 2])])
    for kind in ("SUM", "PROD", "MIN", "MAX"):
        for data in (x, given(x.values * 10)):
            operands = [data, given([2, 0, -1, 2, 4, 0]), fixed(5)]
            yield Case(f"UNSORTED_SEGMENT_{kind}", operands, exact=True, note=data.type.dtype)


def order_cases():
    x = varying(FLOAT32)
    for exclusive, backwards in [(False, False), (True, False), (True, True)]:
        options, note = s.CumsumOptionsT(exclusive, backwards), f"{exclusive}-{backwards}"
        yield Case(
            "CUMSUM", [x, fixed(-2)], None, options, error=SUM_ERROR, note=note, optimised=True
        )
    options = s.ReverseSequenceOptionsT(seqDim=2, batchDim=0)
    yield Case("REVERSE_SEQUENCE", [x, given([4, 11])], None, options, True)
    yield Case("WHERE", [varying(BOOL, (3, 4, 5))], INT64)
    yield Case("WHERE", [given([0, -2, 0, 0.5], FLOAT32)], INT64)
    yield Case("UNIQUE", [positions(40, 12)], [INT32, INT32], s.UniqueOptionsT(s.TensorType.INT32))


def suppression_cases():
    generator = np.random.default_rng(0)
    corners = generator.random((60, 2))
    boxes = np.hstack([corners, corners + generator.uniform(0.2, 0.5, (60, 2))])
    boxes[::3] = boxes[::3, [2, 3, 0, 1]]
    found = [given(boxes, FLOAT32), given(generator.random(60), FLOAT32)]
    for most in (5, 70):
        limits = [fixed(most), fixed(0.3, FLOAT32), given(0.2, FLOAT32)]
        yield Case("NON_MAX_SUPPRESSION_V4", found + limits, [INT32, INT32], note=f"{most}")
        for sigma in (0, 0.1):
            operands, outputs = [*found, *limits, fixed(sigma, FLOAT32)], [INT32, FLOAT32, INT32]
            yield Case("NON_MAX_SUPPRESSION_V5", operands, outputs, note=f"{most}-{sigma}")


def post_process_cases():
    generator = np.random.default_rng(0)
    anchors = np.hstack([generator.random((200, 2)), generator.uniform(0.2, 0.5, (200, 2))])
    real = [varying(FLOAT32, (1, 200, 4)), given(generator.random((1, 200, 7)), FLOAT32)]
    real.append(fixed(anchors, FLOAT32))
    stored = [varying(Type("uint8", 0.03, 120), (1, 200, 4))]
    stored += [
        varying(Type("uint8", 1 / 256), (1, 200, 7), 1),
        fixed(anchors * 255, Type("uint8", 1 / 255)),
    ]
    common = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    common |= {"max_detections": 12, "max_classes_per_detection": 1, "num_classes": 6}
    common |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.25}
    for note, operands, settings in [
        ("fast", real, {}),
        ("fast", stored, {}),
        ("several-classes", real, {"max_classes_per_detection": 3, "num_classes": 7}),
        ("regular", real, {"use_regular_nms": True, "detections_per_class": 2}),
        ("regular", stored, {"use_regular_nms": True}),
        ("regular-few", real, {"use_regular_nms": True, "nms_score_threshold": 0.995}),
    ]:
        yield Case(
            "TFLite_Detection_PostProcess", operands, [FLOAT32] * 4, common | settings, note=note
        )


CASES = [
    *reading_cases(FLOAT32),
    *reading_cases(quantised("int8", 0.05, -7)),
    *embedding_cases(),
    *writing_cases(),
    *order_cases(),
    *suppression_cases(),
    *post_process_cases(),
]
