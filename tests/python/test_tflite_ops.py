import re

import pytest

import isobit
from agreement import assert_matches_litert
from tflite_builder import FLOAT32, OP_NAMES, Builder
from tflite_op_cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_op_matches_litert(case):
    assert_matches_litert(case.build(), case.inputs, case.exact)


def test_every_op_has_a_case_or_is_refused_by_name():
    every_op = set(OP_NAMES.values()) - {"CUSTOM"}
    b = Builder()
    x = b.input((1,), FLOAT32)
    with pytest.raises(isobit.Error) as caught:
        isobit.load(b.finish(*(b.op(op, [x], shape=(1,)) for op in sorted(every_op))))
    refused = set(re.findall(r"\w+", str(caught.value)))
    assert every_op - refused == {case.op for case in CASES}
