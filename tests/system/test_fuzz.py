"""The libFuzzer targets, all at once, for DURATION seconds. Run by `make fuzz`."""

import os
import re
import subprocess

import pytest

from support.fuzz_seeds import write_seeds
from support.programs import DURATION, ROOT

FOLDER = ROOT / "build/fuzz/work"
TARGETS = sorted(path.stem for path in ROOT.glob("tests/system/fuzz/*.c"))


@pytest.fixture(scope="module")
def fuzzers():
    write_seeds(FOLDER)
    env = {name: value for name, value in os.environ.items() if not name.endswith("SAN_OPTIONS")}
    flags = [
        f"-max_total_time={DURATION}",
        "-max_len=8192",
        "-timeout=60",
        "-rss_limit_mb=1500",
        "-print_final_stats=1",
    ]
    running = {}
    for target in TARGETS:
        with (FOLDER / f"{target}.log").open("w") as log:
            command = [
                FOLDER.parent / "targets" / target,
                *flags,
                f"-artifact_prefix={target}-",
                f"corpus/{target}",
            ]
            running[target] = subprocess.Popen(command, cwd=FOLDER, stderr=log, env=env)
    yield running
    for process in running.values():
        process.kill()
        process.wait()


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_breaks(fuzzers, target):
    status, log = fuzzers[target].wait(), (FOLDER / f"{target}.log").read_text(errors="replace")
    assert status == 0, f"{log[-5000:]}\nTo replay it, in {FOLDER}: ../targets/{target} FILE"
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log).groups()
    print(f"\n{target}: {int(runs):,} inputs, {edges} edges")
