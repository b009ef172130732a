"""The builds of released commits and of today's code, and running the programs of either."""

import json
import os
import struct
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.daemons import Daemon
from support.programs import BUILD, ROOT, run


def output_of(*command, **options):
    """The standard output of a command that must succeed."""
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@dataclass(frozen=True)
class Build:
    sources: Path
    """The root of the source tree."""
    outputs: Path
    """The folder with bin/, lib/ and include/."""

    def ctl(self, *arguments):
        return output_of(self.outputs / "bin/feederctl", *arguments)

    def record(self, connection, streams, datasets):
        """Runs record_streams.py with this build's Python client."""
        package_folder = self.sources / "src/python"
        request = {"connection": connection, "streams": streams, "datasets": datasets}
        printed = output_of(
            sys.executable,
            ROOT / "tests/support/record_streams.py",
            input=json.dumps(request, default=str),
            env=os.environ | {"PYTHONPATH": str(package_folder)},
        )
        answer = json.loads(printed)
        assert Path(answer["package"]).is_relative_to(package_folder)
        return answer

    def library_environment(self):
        """The environment in which a program loads this build's libfeeder.so."""
        return os.environ | {"LD_LIBRARY_PATH": str(self.outputs / "lib")}


TODAY = Build(ROOT, BUILD)


def released_commits():
    lines = (ROOT / "tests/system/releases.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def release_build(commit):
    folder = ROOT / "build/releases" / commit
    assert (folder / "ready").exists(), f"{commit} is not built: run `make test-release`"
    return Build(folder, folder / "build")


class DaemonOfBuild(Daemon):
    """A daemon of the given build. To upgrade it, stop it, set `build` and start it again."""

    def __init__(self, build, datasets, **options):
        self.build = build
        super().__init__(datasets, **options)

    def start(self):
        command = [self.build.outputs / "bin/feederd", "-c", self.config]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(command, stderr=log)


@dataclass
class IndexFile:
    format_version: int
    layout: int
    """The layout number of the dataset's kind."""
    arrays: dict
    """From each array's name to its size in bytes and its digest."""


def read_index(cache, fingerprint):
    """Reads the header and the directory of a cached index, which src/store/layout.h describes."""
    content = min(cache.glob(f"*-{fingerprint}.version")).read_bytes()
    magic, format_version, layout, offset, size = struct.unpack_from("=8sIIQQ", content)
    assert magic == b"FEEDERDX"
    directory = json.loads(content[offset : offset + size])
    arrays = {name: (entry[1], entry[2]) for name, entry in directory["arrays"].items()}
    return IndexFile(format_version, layout, arrays)
