"""Hatch's build hook: compiles the programs, and puts them and their libraries in the wheel."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROGRAMS = ("feederd", "feederctl")
# The libraries that every manylinux system has, which the wheel leaves out.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z))\.so")
# This sets RPATH and not RUNPATH, because only RPATH also finds the libraries' own libraries.
LINK_FLAGS = "-Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/feederd'"


def client_only() -> bool:
    return bool(os.environ.get("FEEDERD_CLIENT_ONLY"))


def compile_into(source: Path, tree: Path) -> None:
    """Builds the programs and the Parquet module, and installs them under tree."""
    settings = {
        "BUILD": "build/wheel",
        "PREFIX": "",
        "DESTDIR": tree.relative_to(source),
        "LDFLAGS": LINK_FLAGS,
        "PYTHON": sys.executable,
        "INSTALL_PROGRAM": "install -s",
    }
    command = ["make", f"-j{os.cpu_count()}", "install-programs", "install-parquet"]
    command += [f"{name}={value}" for name, value in settings.items()]
    if not shutil.which("make") or subprocess.run(command, cwd=source).returncode:
        raise SystemExit(
            "cannot build the feederd programs. Install the build packages that"
            " docs/development.md lists, or set FEEDERD_CLIENT_ONLY=1 for the client alone."
        )


def copy_licence(library: Path, tree: Path) -> None:
    """Copies the licence of the library's Debian package, where there is one."""
    if not shutil.which("dpkg-query"):
        return
    found = subprocess.run(["dpkg-query", "-S", f"*/{library.name}"], capture_output=True)
    package = found.stdout.decode().partition(":")[0]
    licence = Path("/usr/share/doc", package, "copyright")
    if licence.is_file():
        folder = tree / "share/doc" / package
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(licence, folder)


def copy_libraries(tree: Path) -> None:
    """Copies the shared libraries that the programs need, with their licences."""
    (tree / "lib/feederd").mkdir(parents=True, exist_ok=True)
    listed = subprocess.check_output(["ldd", *tree.glob("bin/*")], text=True)
    for name, path in set(re.findall(r"(\S+) => (/\S+)", listed)):
        if not SYSTEM_LIBRARY.match(name):
            shutil.copy(path, tree / "lib/feederd" / name)
            copy_licence(Path(path), tree)


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or client_only():
            return
        source = Path(self.root)
        tree = source / "build/wheel/tree"
        shutil.rmtree(tree, ignore_errors=True)
        compile_into(source, tree)
        copy_libraries(tree)
        build_data["force_include"][str(tree)] = "feederd"
        for name in PROGRAMS:
            launcher = shutil.copy(source / "src/packaging/launcher.py", tree.parent / name)
            os.chmod(launcher, 0o755)
            build_data["shared_scripts"][str(launcher)] = name
        glibc = platform.libc_ver()[1].replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc}_{platform.machine()}"
        build_data["pure_python"] = False

    def dependencies(self) -> list[str]:
        """What the build needs beside Hatch: Arrow, for the Parquet module."""
        return [] if client_only() else ["pyarrow>=21"]
