"""Checks that the C sources keep to the project's layout: check_includes.py [ROOT].

The table of folders in docs/architecture.md is the only list of the folders and of their order, so
the page and this check cannot differ. The rules are:

- A folder of src/ is in the table, and includes only folders above it there.
- The clients include only what CLIENT_INCLUDES lists, and the daemon includes nothing of theirs.
- The folder of a kind, and that of a format, is private.
- No modules include each other in a circle. A module is the files of one name, such as x.c and x.h.
- No folder of src/ or tests/ has more than MAX_MODULES modules.

Each violation is printed with its place and its remedy, and makes the exit status 1.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TABLE_PAGE = "docs/architecture.md"
MAX_MODULES = 20
C_SUFFIXES = {".c", ".cc", ".h"}
MODULE_SUFFIXES = C_SUFFIXES | {".py"}

PUBLIC_HEADERS = "include"
# What the folders of the clients may include, beside themselves.
CLIENT_INCLUDES = {"client": ["base", "wire", PUBLIC_HEADERS], "ctl": ["base", PUBLIC_HEADERS]}
# The subfolders of src/kinds that every kind may include. Each may include those before it.
SHARED_BY_KINDS = ["common", "encoder"]
KINDS = Path("src/kinds")
SOURCE = Path("src/source")
FORMATS = SOURCE / "formats"


@dataclass(frozen=True)
class Include:
    """One #include of a project header. Both paths are relative to the root."""

    file: Path
    line: int
    header: Path

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


def files_below(root: Path, folder: str, suffixes: set[str]) -> list[Path]:
    paths = (root / folder).rglob("*")
    return sorted(path.relative_to(root) for path in paths if path.suffix in suffixes)


def read_folder_order(root: Path) -> list[str]:
    """The folders in the first cell of each table row that starts with "| `name/`"."""
    page = (root / TABLE_PAGE).read_text()
    cells = re.findall(r"^\| (`\w+/`[^|]*)\|", page, re.MULTILINE)
    return [name for cell in cells for name in re.findall(r"`(\w+)/`", cell)]


def read_includes(root: Path, file: Path) -> Iterator[Include]:
    """Finds headers where the compiler would. It leaves out system and generated ones."""
    for number, line in enumerate((root / file).read_text().splitlines(), 1):
        directive = re.match(r'\s*#\s*include\s*(["<])([^">]+)', line)
        if not directive:
            continue
        search_path = [Path("src"), Path(PUBLIC_HEADERS)]
        if directive[1] == '"':
            search_path.insert(0, file.parent)
        for folder in search_path:
            header = Path(os.path.normpath(folder / directive[2]))
            if (root / header).is_file():
                yield Include(file, number, header)
                break


def top_folder(path: Path) -> str:
    """For a path in src/, its folder there. For any other path, its folder in the root."""
    return path.parts[1] if path.parts[0] == "src" else path.parts[0]


def subfolder(path: Path, parent: Path) -> str | None:
    """The subfolder of parent that holds the file, or None if none does."""
    if not path.parent.is_relative_to(parent) or path.parent == parent:
        return None
    return path.relative_to(parent).parts[0]


def folder_order_violation(include: Include, order: list[str]) -> str | None:
    user = top_folder(include.file)
    used = top_folder(include.header)
    if user == used or user not in order:
        return None
    if user in CLIENT_INCLUDES:
        if used in CLIENT_INCLUDES[user]:
            return None
        allowed = ", ".join(f"{name}/" for name in CLIENT_INCLUDES[user])
        return f"{user}/ may include only {allowed}; move the code that it needs into one of those"
    if used in order[: order.index(user)] and used not in CLIENT_INCLUDES:
        return None
    return (
        f"{user}/ may include only the daemon's folders above it in the table of {TABLE_PAGE}; "
        f"move the code that it needs into {user}/ or one of those"
    )


def kind_violation(include: Include) -> str | None:
    user = subfolder(include.file, KINDS)
    used = subfolder(include.header, KINDS)
    if used is None or used == user:
        return None
    if used not in SHARED_BY_KINDS:
        return (
            f"kinds/{used}/ is private to its kind; "
            "go through kinds/kind.h, or move the shared code into kinds/common/"
        )
    if user in SHARED_BY_KINDS and SHARED_BY_KINDS.index(user) < SHARED_BY_KINDS.index(used):
        return f"kinds/{user}/ may not include kinds/{used}/; move the shared code into {user}/"
    return None


def format_violation(include: Include) -> str | None:
    if not include.header.is_relative_to(FORMATS):
        return None
    if not include.file.is_relative_to(SOURCE):
        return "source/formats/ is private to source/; use a header of source/ outside that folder"
    user = subfolder(include.file, FORMATS)
    used = subfolder(include.header, FORMATS)
    if user and used and user != used:
        return (
            f"the format {user}/ may not include the format {used}/; "
            "move the shared code up into source/formats/"
        )
    return None


def check_boundaries(includes: list[Include], order: list[str]) -> Iterator[str]:
    for include in includes:
        violation = (
            folder_order_violation(include, order)
            or kind_violation(include)
            or format_violation(include)
        )
        if violation:
            yield f"{include.location}: includes {include.header}, but {violation}"


def check_table(root: Path, order: list[str]) -> Iterator[str]:
    folders = {top_folder(file) for file in files_below(root, "src", MODULE_SUFFIXES)}
    for name in sorted(folders - set(order)):
        yield (
            f"src/{name}: not in the table of folders in {TABLE_PAGE}; "
            "add a row below the folders that it includes"
        )


def check_circles(includes: list[Include]) -> Iterator[str]:
    """A depth-first search, in which an include of a module on the current path closes a circle."""
    # From each module to the modules that it includes, each with the first line that does so.
    edges: dict[Path, dict[Path, Include]] = defaultdict(dict)
    for include in includes:
        user = include.file.with_suffix("")
        used = include.header.with_suffix("")
        if user != used:
            edges[user].setdefault(used, include)
    finished: set[Path] = set()

    def visit(module: Path, path: list[Include]) -> Iterator[str]:
        for used, include in edges[module].items():
            longer_path = [*path, include]
            users = [step.file.with_suffix("") for step in longer_path]
            if used in users:
                circle = longer_path[users.index(used) :]
                steps = "".join(f"\n    {step.location} includes {step.header}" for step in circle)
                yield (
                    f"{include.location}: these modules include each other in a circle; "
                    f"move what they share into a module of its own, or pass a callback{steps}"
                )
            elif used not in finished:
                yield from visit(used, longer_path)
        finished.add(module)

    for module in list(edges):
        if module not in finished:
            yield from visit(module, [])


def check_folder_sizes(root: Path) -> Iterator[str]:
    modules: dict[Path, set[str]] = defaultdict(set)
    for tree in ("src", "tests"):
        for file in files_below(root, tree, MODULE_SUFFIXES):
            modules[file.parent].add(file.stem)
    for folder, names in modules.items():
        if len(names) > MAX_MODULES:
            yield (
                f"{folder}: has {len(names)} modules, and the limit is {MAX_MODULES}; "
                "move those that belong together into a subfolder"
            )


def find_violations(root: Path) -> list[str]:
    order = read_folder_order(root)
    files = files_below(root, "src", C_SUFFIXES)
    includes = [include for file in files for include in read_includes(root, file)]
    return [
        *check_table(root, order),
        *check_boundaries(includes, order),
        *check_circles(includes),
        *check_folder_sizes(root),
    ]


if __name__ == "__main__":
    violations = find_violations(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2])
    for message in violations:
        print(message, file=sys.stderr)
    sys.exit(1 if violations else 0)
