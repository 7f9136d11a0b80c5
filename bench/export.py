"""Makes the larger benchmark models, as ONNX files in a folder.

The classifiers come from timm, in float and as ONNX Runtime's own tool quantises them. MiniLM is
its publisher's float and quantised files. Weights are downloaded from Hugging Face.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from bench.inputs import Array, picture

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

CLASSIFIERS = {
    "resnet50": "resnet50.a1_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "vit_base": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
}
MINILM = "minilm"
SIDE = 224
CALIBRATION_PICTURES = 8


def _pictures(folder: Path | None) -> list[Array]:
    """SIDE x SIDE x 3, in 0..255."""
    if folder is None:
        return [picture(SIDE, SIDE, 3, seed) for seed in range(CALIBRATION_PICTURES)]
    suffixes = Image.registered_extensions()
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in suffixes)
    if not paths:
        sys.exit(f"{folder} holds no pictures")
    return [
        np.asarray(ImageOps.fit(Image.open(path).convert("RGB"), (SIDE, SIDE))) for path in paths
    ]


def _normalised(pictures: Sequence[Array], settings: dict[str, Any]) -> list[Array]:
    real = (np.stack(pictures) / 255 - settings["mean"]) / settings["std"]
    return list(np.ascontiguousarray(real.transpose(0, 3, 1, 2)[:, None], np.float32))


def _quantise(source: Path, target: Path, inputs: Sequence[Array]) -> None:
    from onnxruntime import quantization

    class Reader:
        feeds: Iterator[dict[str, Array]] = ({"image": each} for each in inputs)

        def get_next(self) -> dict[str, Array] | None:
            return next(self.feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch) / "prepared.onnx"
        quantization.quant_pre_process(source, prepared)
        quantization.quantize_static(
            prepared, target, Reader(), quantization.QuantFormat.QDQ, per_channel=True
        )


def export_classifier(name: str, folder: Path, pictures: Sequence[Array]) -> None:
    import timm
    import torch

    network: Any = timm.create_model(CLASSIFIERS[name], pretrained=True).eval()
    inputs = _normalised(pictures, network.pretrained_cfg)
    path = folder / f"{name}_float.onnx"
    torch.onnx.export(
        network,
        (torch.from_numpy(inputs[0]),),
        path,
        input_names=["image"],
        output_names=["logits"],
        external_data=False,
        verbose=False,
    )
    _quantise(path, folder / f"{name}_qdq.onnx", inputs)


def fetch_minilm(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    for published, kind in (("model", "float"), ("model_quantized", "dynamic")):
        source = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{published}.onnx")
        shutil.copyfile(source, folder / f"{MINILM}_{kind}.onnx")


def main() -> None:
    names = [*CLASSIFIERS, MINILM]
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the files go")
    add("--model", action="append", choices=names, help="only this one; may be repeated")
    add("--pictures", type=Path, metavar="FOLDER", help="to calibrate on (default: synthetic ones)")
    options = parser.parse_args()
    if options.pictures and not options.pictures.is_dir():
        parser.error(f"--pictures: {options.pictures} is not a folder")

    pictures = _pictures(options.pictures)
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.model or names:
        print(name, file=sys.stderr)
        if name == MINILM:
            fetch_minilm(options.folder)
        else:
            export_classifier(name, options.folder, pictures)


if __name__ == "__main__":
    main()
