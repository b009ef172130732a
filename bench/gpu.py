"""Measures how near to its full speed a GPU trains, when batches come from each loader."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial

import inputs
from delivery import Workload, saved_rows
from harness import BENCH_DIR, Figures, Settings, interleave, run_peer
from report import FEEDERD, Line

# The last is the same step on one batch that stays on the GPU.
SOURCES = (FEEDERD, "DataLoader", "bare step")


def has_device(settings: Settings) -> bool:
    code = f"import torch; torch.zeros(1, device={settings.gpu_device!r})"
    return subprocess.run([settings.gpu_python, "-c", code], capture_output=True).returncode == 0


def measure(model: str, workload: Workload, source: str, settings: Settings) -> Figures:
    job = {
        "sampler": workload.sampler,
        "rows": str(saved_rows(workload.data)),
        "options": workload.options,
        "config": str(workload.data.write_config()),
    }
    arguments = (model, source, settings.gpu_device, settings.seconds, json.dumps(job))
    return run_peer(BENCH_DIR / "gpu_training.py", *arguments, python=settings.gpu_python)


def workloads() -> Iterator[tuple[str, Workload]]:
    for size in (2048, 65536):
        options = {"batch_size": size, "negatives": 4}
        yield "NeuMF", Workload(f"batch {size:,}", inputs.ratings("ml-1m"), options, "pointwise")
    for size in (2048, 32768):
        clicks = inputs.clicks(10_000_000)
        yield "DLRM", Workload(f"batch {size:,}", clicks, {"batch_size": size}, "rows")


def gpu(settings: Settings) -> Iterator[Line]:
    if settings.alone:
        return
    if not has_device(settings):
        print(f"| On a GPU | not run: {settings.gpu_python.name} finds no CUDA device | | |")
        return
    for model, workload in workloads():
        contenders = {
            source: partial(measure, model, workload, source, settings) for source in SOURCES
        }
        results = interleave(settings, contenders)
        label = f"{model} on {settings.gpu_device}, {workload.label}"
        yield Line(f"{label}, M rows/s trained", results, "rate", 1e6)
        yield Line(f"{label}, us to take a batch", results, "taking", 1e-6, more_is_better=False)


PARTS = {"gpu": gpu}
