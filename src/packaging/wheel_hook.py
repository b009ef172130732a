"""Hatch's build hook: compiles the programs, and puts them and their libraries in the wheel."""

import json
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
LIBRARY_FOLDER = "$ORIGIN/../lib/feederd"
# This sets RPATH and not RUNPATH, because only RPATH also finds the libraries' own libraries.
LINK_FLAGS = f"-Wl,--disable-new-dtags,-rpath,'${LIBRARY_FOLDER}'"


class SystemToolchain:
    """This machine's compilers and libraries. The wheel then needs this machine's glibc."""

    build_folder = "build/wheel"

    def glibc_version(self) -> str:
        return platform.libc_ver()[1]

    def make_settings(self) -> dict[str, str]:
        return {"LDFLAGS": LINK_FLAGS}

    def licences_of(self, library: Path) -> dict[str, list[Path]]:
        """The licence files of the library's package, under that package's name."""
        if not shutil.which("dpkg-query"):
            return {}
        found = subprocess.run(["dpkg-query", "-S", f"*/{library.name}"], capture_output=True)
        package = found.stdout.decode().partition(":")[0]
        licence = Path("/usr/share/doc", package, "copyright")
        return {package: [licence]} if licence.is_file() else {}

    def finish(self, tree: Path) -> None:
        """Takes out of the installed files whatever would tie them to this machine."""


class CondaToolchain(SystemToolchain):
    """A conda environment with the packages of manylinux.txt, for an older glibc."""

    build_folder = "build/wheel-manylinux"

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.packages = [json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")]

    def glibc_version(self) -> str:
        (sysroot,) = (package for package in self.packages if package["name"].startswith("sysroot"))
        return str(sysroot["version"])

    def make_settings(self) -> dict[str, str]:
        tools = self.prefix / f"bin/{platform.machine()}-conda-linux-gnu"
        return {
            "CC": f"{tools}-gcc",
            "CXX": f"{tools}-g++",
            "OBJCOPY": f"{tools}-objcopy",
            "PKG_CONFIG": f"{self.prefix}/bin/pkg-config",
            "PROTOC": f"env PATH={self.prefix}/bin protoc",
            "GENERATED": f"{self.build_folder}/generated",
            "LDFLAGS": f"-Wl,-rpath,{self.prefix}/lib",
            "WERROR": "",  # its GCC 10 warns of missing initializers that are there
        }

    def licences_of(self, library: Path) -> dict[str, list[Path]]:
        return {
            package["name"]: [
                path
                for path in Path(package["extracted_package_dir"]).glob("info/licenses/**/*")
                if path.is_file()
            ]
            for package in self.packages
            if f"lib/{library.name}" in package["files"]
        }

    def finish(self, tree: Path) -> None:
        """The linker has put the environment's own folder in each search path."""
        patchelf = [f"{self.prefix}/bin/patchelf", "--force-rpath", "--set-rpath"]
        subprocess.run([*patchelf, LIBRARY_FOLDER, *tree.glob("bin/*")], check=True)
        subprocess.run([*patchelf, "$ORIGIN", tree / "lib/feederd/parquet.so"], check=True)
        for library in tree.glob("lib/feederd/libarrow*"):
            self.avoid_aligned_alloc(library)

    def avoid_aligned_alloc(self, library: Path) -> None:
        """conda-forge's jemalloc replaces free but not aligned_alloc, which the AWS SDK calls.

        It does replace memalign, which has the same arguments.
        """
        if " aligned_alloc" not in subprocess.check_output(["nm", "-Du", library], text=True):
            return
        patchelf = f"{self.prefix}/bin/patchelf"
        subprocess.run([patchelf, "--clear-symbol-version", "aligned_alloc", library], check=True)
        rename = [patchelf, "--rename-dynamic-symbols", "/dev/stdin", str(library)]
        subprocess.run(rename, input=b"aligned_alloc memalign\n", check=True)


def client_only() -> bool:
    return bool(os.environ.get("FEEDERD_CLIENT_ONLY"))


def compile_into(source: Path, tree: Path, toolchain: SystemToolchain) -> None:
    """Builds the programs and the Parquet module, and installs them under tree."""
    settings = toolchain.make_settings() | {
        "BUILD": toolchain.build_folder,
        "PREFIX": "",
        "DESTDIR": str(tree.relative_to(source)),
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


def copy_libraries(tree: Path, toolchain: SystemToolchain) -> None:
    """Copies the shared libraries that the programs need, with their licences."""
    (tree / "lib/feederd").mkdir(parents=True, exist_ok=True)
    listed = subprocess.check_output(["ldd", *tree.glob("bin/*")], text=True)
    for name, path in set(re.findall(r"(\S+) => (/\S+)", listed)):
        if SYSTEM_LIBRARY.match(name):
            continue
        shutil.copy(path, tree / "lib/feederd" / name)
        for package, licences in toolchain.licences_of(Path(path)).items():
            folder = tree / "share/doc" / package
            folder.mkdir(parents=True, exist_ok=True)
            for licence in licences:
                shutil.copy(licence, folder)


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or client_only():
            return
        prefix = os.environ.get("FEEDERD_TOOLCHAIN")
        toolchain = CondaToolchain(Path(prefix)) if prefix else SystemToolchain()
        source = Path(self.root)
        tree = source / toolchain.build_folder / "tree"
        shutil.rmtree(tree, ignore_errors=True)
        compile_into(source, tree, toolchain)
        copy_libraries(tree, toolchain)
        toolchain.finish(tree)

        build_data["force_include"][str(tree)] = "feederd"
        for name in PROGRAMS:
            launcher = shutil.copy(source / "src/packaging/launcher.py", tree.parent / name)
            os.chmod(launcher, 0o755)
            build_data["shared_scripts"][str(launcher)] = name
        glibc = toolchain.glibc_version().replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc}_{platform.machine()}"
        build_data["pure_python"] = False

    def dependencies(self) -> list[str]:
        """What the build needs beside Hatch: Arrow, for Parquet and object stores."""
        return [] if client_only() else ["pyarrow>=21"]
