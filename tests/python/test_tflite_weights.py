"""Weights that are stored in another form than they are used in."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as s

import isobit
from agreement import DYNAMIC_RANGE_ERROR, SUM_ERROR, assert_matches_litert, random_array
from tflite_builder import FLOAT32, Builder, Type, pack, stored_bytes, unpack

SHAPE = (6, 8)
INDEX_TYPES = {"Int32Vector": np.int32, "Uint16Vector": np.uint16, "Uint8Vector": np.uint8}


def sparse_constant(b, dense, type_, block, index_type="Int32Vector"):
    """Compressed rows of blocks."""
    rows, columns = (size // step for size, step in zip(dense.shape, block, strict=True))
    blocks = dense.reshape(rows, block[0], columns, block[1]).swapaxes(1, 2)
    present = blocks.any((2, 3))
    index = b.constant(dense, type_)
    tensor = b.graph.tensors[index]
    b.model.buffers[tensor.buffer].data = stored_bytes(blocks[present], type_.dtype)

    def vector(values):
        table = getattr(s, f"{index_type}T")(np.array(values, INDEX_TYPES[index_type]))
        return getattr(s.SparseIndexVector, index_type), table

    segments, indices = vector([0, *present.sum(1).cumsum()]), vector(present.nonzero()[1])
    blocked = [axis for axis, step in enumerate(block) if step > 1]
    levels = [
        s.DimensionMetadataT(s.DimensionType.DENSE, rows),
        s.DimensionMetadataT(s.DimensionType.SPARSE_CSR, 0, *segments, *indices),
        *(s.DimensionMetadataT(s.DimensionType.DENSE, block[axis]) for axis in blocked),
    ]
    tensor.sparsity = s.SparsityParametersT(list(range(len(levels))), blocked, levels)
    return index


def pruned(dtype):
    return random_array(SHAPE, dtype) * (np.random.default_rng(1).random(SHAPE) < 0.25)


def densifying(type_, block=(1, 1), index_type="Int32Vector"):
    b = Builder()
    dense = b.op("DENSIFY", [sparse_constant(b, pruned(type_.dtype), type_, block, index_type)])
    if type_ != FLOAT32:
        dense = b.op("DEQUANTIZE", [dense], FLOAT32)
    return b.finish(b.op("ADD", [b.input(SHAPE, FLOAT32), dense], options=s.AddOptionsT()))


@pytest.mark.parametrize("type_", [FLOAT32, Type("float16"), Type("int8", 0.1)], ids=str)
@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 2)], ids=str)
@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_densify(type_, block, index_type):
    content = densifying(type_, block, index_type)
    assert_matches_litert(content, [random_array(SHAPE, "float32")], exact=True)


def test_layer_that_reads_sparse_weights():
    b = Builder()
    operands = [
        b.input((3, 8), FLOAT32),
        sparse_constant(b, pruned("float32"), FLOAT32, (1, 4)),
        -1,
    ]
    content = b.finish(b.op("FULLY_CONNECTED", operands, options=s.FullyConnectedOptionsT()))
    assert_matches_litert(content, [random_array((3, 8), "float32")], error=SUM_ERROR)


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("sparsity", "traversalOrder", [0, 1, 1]),
        ("sparsity", "blockMap", [2]),
        ("block", "denseSize", 3),
        ("block", "denseSize", 0),
        ("rows", "arraySegments", None),
        ("segments", "values", [0, 1, 2]),
        ("segments", "values", [0, 2, 1, 2, 3, 4, 5]),
        ("segments", "values", [0, 1, 2, 3, 4, 5, 99]),
        ("indices", "values", [2] * 12),
        ("buffer", "data", [0] * 4),
    ],
)
def test_damaged_sparse_tensor(part, field, value):
    model = unpack(densifying(FLOAT32, (1, 4)))
    tensor = model.subgraphs[0].tensors[0]
    _, rows, block = tensor.sparsity.dimMetadata
    parts = {"sparsity": tensor.sparsity, "rows": rows, "block": block}
    parts |= {"segments": rows.arraySegments, "indices": rows.arrayIndices}
    setattr((parts | {"buffer": model.buffers[tensor.buffer]})[part], field, value)
    with pytest.raises(isobit.Error, match=r"tensor 't0'.*sparse") as caught:
        isobit.load(pack(model))
    assert caught.value.code == isobit.ErrorCode.INVALID_MODEL


def blockwise_constant(b, shape, block):
    index = b.constant(random_array(shape, "int8") // 16, Type("int4"))
    scales = np.random.default_rng(0).uniform(0.1, 0.3, (shape[0], shape[1] // block))
    details = s.BlockwiseQuantizationT(b.constant(scales, Type("float16")), -1, block)
    b.graph.tensors[index].quantization = s.QuantizationParametersT(
        detailsType=s.QuantizationDetails.BlockwiseQuantization, details=details
    )
    return index


def test_blockwise_embeddings():
    b = Builder()
    operands = [b.input((3,), Type("int32")), blockwise_constant(b, (5, 64), 32)]
    content = b.finish(b.op("EMBEDDING_LOOKUP", operands, FLOAT32))
    assert_matches_litert(content, [np.array([4, 0, 2], np.int32)], exact=True)


def test_blockwise_layer():
    b = Builder()
    operands = [b.input((3, 64), FLOAT32), blockwise_constant(b, (8, 64), 32), -1]
    content = b.finish(b.op("FULLY_CONNECTED", operands, None, s.FullyConnectedOptionsT(), (3, 8)))
    inputs = [random_array((3, 64), "float32")]
    assert_matches_litert(content, inputs, error=DYNAMIC_RANGE_ERROR, optimised=True)


@pytest.mark.parametrize(
    ("dtype", "values"), [("int4", [-8, 7, -1]), ("uint4", [15, 0, 9]), ("int2", [-2, 1, -1])]
)
def test_packed_tensor_of_odd_size(dtype, values):
    b = Builder()
    weights = b.op("DEQUANTIZE", [b.constant(values, Type(dtype, 0.5))], FLOAT32)
    content = b.finish(b.op("ADD", [b.input((3,), FLOAT32), weights], options=s.AddOptionsT()))
    assert_matches_litert(content, [random_array(3, "float32")], exact=True)
