"""The importer's field numbers against ONNX's schema, and its ops against the documentation."""

import re
from pathlib import Path

import onnx
from onnx import helper

import isobit
from onnx_builder import refusal

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "src/import/onnx"


def numbers_by_name(container):
    """For each message and enum, however deeply nested, its numbers by names in lower case."""

    def numbers(items):
        return {item.name.replace("_", "").lower(): item.number for item in items}

    found = {name: numbers(enum.values) for name, enum in container.enum_types_by_name.items()}
    messages = getattr(container, "nested_types_by_name", None)
    for name, message in (
        container.message_types_by_name if messages is None else messages
    ).items():
        found |= {name: numbers(message.fields)} | numbers_by_name(message)
    return found


def test_field_numbers():
    theirs = numbers_by_name(onnx.ModelProto.DESCRIPTOR.file)
    header = (SOURCES / "wire.h").read_text()
    checked = 0
    for name, body in re.findall(r"enum class (\w+) : \S+ \{(.*?)\}", header, re.DOTALL):
        for field, number in re.findall(r"(\w+) = (\d+)", body):
            assert theirs[name][field.lower()] == int(number), f"{name}.{field}"
            checked += 1
    assert checked == header.count("=") > 0


def test_the_newest_opset_is_that_of_the_onnx_package():
    (newest,) = re.findall(r"kNewestOpset = (\d+)", (SOURCES / "model.h").read_text())
    assert int(newest) == onnx.defs.onnx_opset_version()


def documented(heading):
    section = (ROOT / "docs/onnx.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|") for line in section.splitlines() if line.startswith("|")]
    return sorted(
        ("com.microsoft." if "com.microsoft" in row[1] else "") + name
        for row in rows
        for name in re.findall(r"`(\w+)`", row[2])
    )


def test_the_table_of_ops_is_that_of_the_code():
    tables = [path.read_text().rsplit("_converters()")[-1] for path in SOURCES.glob("*_ops.cpp")]
    registered = re.findall(r'\{"((?:com\.microsoft\.)?[A-Z]\w+)",', "".join(tables))
    assert documented("Supported ops") == sorted(registered)


def test_the_library_refuses_exactly_the_ops_that_the_documentation_says():
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    nodes = []
    for op in standard.union(documented("Supported ops")):
        domain, _, name = op.rpartition(".")
        nodes.append(helper.make_node(name, [], [op], domain=domain))
    model = helper.make_model(helper.make_graph(nodes, "all", [], []))
    message = refusal(model, isobit.ErrorCode.UNSUPPORTED)
    refused = message.removeprefix("unsupported ops: ").split(", ")
    assert refused == sorted(standard.difference(documented("Supported ops")))
    assert refused == documented("Unsupported ops")
