"""The real models give the committed bytes on every device, instruction set and thread count.

After a deliberate change of arithmetic, run this file as a program to rewrite the hashes.
"""

import hashlib
import json
import os
import platform
import re
from pathlib import Path

import numpy as np
import pytest

import isobit
from bench.inputs import make_input
from real_models import EXACT_MODELS, PARTLY_EXACT_MODELS
from tflite_builder import cut, op_name, unpack

HASHES = Path(__file__).with_name("output_hashes.json")
NAMES = [*EXACT_MODELS, *PARTLY_EXACT_MODELS]
SEEDS = (0, 1)
INSTRUCTION_SETS = {
    "x86_64": ["avx512vnni", "avxvnni", "avx2", "generic"],
    "aarch64": ["dotprod", "neon", "generic"],
}[platform.machine()]


def exact_part(content, span):
    model = unpack(content)
    graph = model.subgraphs[0]
    nodes, later = graph.operators[span], graph.operators[span.stop :] if span.stop else []
    made = {index for node in nodes for index in node.outputs}
    wanted = [*graph.outputs, *(index for node in later for index in node.inputs)]
    return cut(model, nodes, nodes[0].inputs[:1], [index for index in wanted if index in made])


def variants(folder, name):
    """The file, and a copy that ends before its last softmax or arg-max, as those hide errors."""
    content = (folder / name).read_bytes()
    if name in PARTLY_EXACT_MODELS:
        content = exact_part(content, PARTLY_EXACT_MODELS[name])
    found = {"outputs": content}
    if name.endswith(".tflite"):
        model = unpack(content)
        graph = model.subgraphs[0]
        for position, node in enumerate(graph.operators):
            if op_name(model, node) in ("SOFTMAX", "ARG_MAX"):
                before = graph.operators[:position]
                found["logits"] = cut(model, before, graph.inputs, node.inputs[:1])
    return found


def run_all(contents, **options):
    """The arrays that each variant gives, over all the seeds."""
    results = {}
    for variant, content in contents.items():
        model = isobit.load(content, **options)
        assert model.placement.exact, model.placement.first_inexact_node
        results[variant] = [
            output
            for seed in SEEDS
            for output in model.run([make_input(x.shape, x.dtype, seed) for x in model.inputs])
        ]
    return results


def digests(results):
    return {
        variant: hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:32]
        for variant, arrays in results.items()
    }


@pytest.fixture(scope="module", params=NAMES)
def case(request, models):
    return variants(models, request.param), json.loads(HASHES.read_text())[request.param]


def test_reference_device(case):
    contents, committed = case
    results = run_all(contents, device="reference")
    assert digests(results) == committed
    arrays = results.get("logits", results["outputs"])
    assert not np.array_equal(arrays[0], arrays[len(arrays) // 2]), "the inputs make no difference"


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_cpu_device(case, instruction_set, monkeypatch):
    monkeypatch.setenv("ISOBIT_ISA", instruction_set)
    (cpu,) = (device for device in isobit.devices() if device.name == "cpu")
    (in_use,) = set(re.findall(r"\w+", cpu.description)) & set(INSTRUCTION_SETS)
    assert INSTRUCTION_SETS.index(in_use) >= INSTRUCTION_SETS.index(instruction_set)
    if in_use != instruction_set:
        pytest.skip(f"this CPU lacks {instruction_set}")
    contents, committed = case
    for threads in (1, 2, 3):
        assert digests(run_all(contents, threads=threads)) == committed, f"{threads} threads"


if __name__ == "__main__":
    folder = Path(os.environ["ISOBIT_MODELS"])
    hashes = {name: digests(run_all(variants(folder, name), device="reference")) for name in NAMES}
    HASHES.write_text(json.dumps(hashes, indent=2) + "\n")
