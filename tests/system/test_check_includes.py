"""check_includes.py, which `make lint` runs, on small made-up source trees."""

import sys

import pytest

from support.programs import ROOT, run

FOLDERS = ["base", "store", "wire", "source", "kinds", "daemon", "client", "ctl", "python"]


@pytest.fixture
def check(tmp_path):
    """Writes a tree and returns what the check prints about it.

    The tree is {path in src/: the headers that it includes}, and those headers are created too.
    """

    def write(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def check(tree, folders=FOLDERS):
        rows = "".join(f"| `{name}/` | Its job, beside `other/` |\n" for name in folders)
        write(tmp_path / "docs/architecture.md", "| Folder | Job |\n|---|---|\n" + rows)
        write(tmp_path / "include/feeder.h", "")
        for headers in tree.values():
            for header in headers:
                if header.split("/")[0] in FOLDERS:
                    write(tmp_path / "src" / header, "")
        for file, headers in tree.items():
            lines = ["#include <stdio.h>", *(f'#include "{header}"' for header in headers)]
            write(tmp_path / "src" / file, "\n".join(lines))
        result = run(sys.executable, ROOT / "tests/system/check_includes.py", tmp_path)
        assert result.returncode == (1 if result.stderr else 0)
        assert "Traceback" not in result.stderr
        return result.stderr

    return check


def test_a_tree_that_keeps_the_rules_passes(check):
    tree = {
        "store/store.c": ["store/store.h", "base/error.h", "generated.pb-c.h"],
        "source/source.c": ["source/formats/csv/csv.h", "source/formats/lines.h"],
        "source/formats/csv/csv.c": ["source/formats/csv/fields.h", "source/formats/lines.h"],
        "kinds/encoder/encoder.c": ["kinds/common/lookup.h"],
        "kinds/clicks/index.c": ["kinds/clicks/rows.h", "kinds/encoder/encoder.h", "kinds/kind.h"],
        "daemon/main.c": ["kinds/kind.h", "source/source.h", "base/error.h"],
        "client/link.c": ["base/error.h", "wire/wire.h", "feeder.h"],
        "ctl/export/paddle.c": ["ctl/command.h", "base/error.h", "feeder.h"],
    }
    assert check(tree) == ""


@pytest.mark.parametrize(
    ("file", "header", "reason"),
    [
        ("base/error.c", "store/store.h", "base/ may include only the daemon's folders above it"),
        ("daemon/main.c", "feeder.h", "daemon/ may include only the daemon's folders above it"),
        ("client/link.c", "store/store.h", "client/ may include only base/, wire/, include/"),
        ("ctl/main.c", "client/link.h", "ctl/ may include only base/, include/"),
        ("ctl/export/paddle.c", "wire/wire.h", "ctl/ may include only base/, include/"),
        ("kinds/pairs/fill.c", "kinds/clicks/rows.h", "kinds/clicks/ is private"),
        ("kinds/encoder/encoder.c", "kinds/clicks/rows.h", "kinds/clicks/ is private"),
        ("kinds/kind.c", "kinds/clicks/rows.h", "kinds/clicks/ is private"),
        ("daemon/main.c", "kinds/clicks/rows.h", "kinds/clicks/ is private"),
        ("kinds/common/lookup.c", "kinds/encoder/encoder.h", "may not include kinds/encoder/"),
        ("kinds/common/map.c", "source/formats/lines.h", "source/formats/ is private"),
        ("daemon/main.c", "source/formats/csv/csv.h", "source/formats/ is private"),
        ("source/formats/arrow/a.cc", "source/formats/csv/csv.h", "may not include the format csv"),
    ],
)
def test_a_forbidden_include_is_reported_with_its_line(check, file, header, reason):
    (message,) = check({file: [header]}).splitlines()
    assert message.startswith(f"src/{file}:2: includes ")
    assert reason in message


def test_a_relative_path_does_not_hide_an_include(check):
    tree = {"base/error.c": ["../store/store.h"], "store/store.h": []}
    assert check(tree).startswith("src/base/error.c:2: includes src/store/store.h")


def test_the_order_comes_from_the_table(check):
    tree = {"store/store.c": ["wire/wire.h"]}
    assert check(tree, ["wire", "store"]) == ""
    assert "src/store/store.c:2" in check(tree, ["store", "wire"])


def test_a_folder_must_be_in_the_table(check):
    assert check({"extra/new.c": []}).startswith("src/extra: not in the table of folders")


def test_a_circle_through_sources_and_headers_is_reported_once_with_every_step(check):
    tree = {
        "base/a.c": ["base/a.h", "base/b.h"],
        "base/b.c": ["base/c.h"],
        "base/c.h": ["base/d.h"],
        "base/d.c": ["base/b.h"],
    }
    first_line, *steps = check(tree).splitlines()
    assert first_line.startswith("src/base/d.c:2: these modules include each other in a circle")
    assert [step.strip() for step in steps] == [
        "src/base/b.c:2 includes src/base/c.h",
        "src/base/c.h:2 includes src/base/d.h",
        "src/base/d.c:2 includes src/base/b.h",
    ]


def test_two_paths_to_one_module_are_no_circle(check):
    assert check({"base/a.c": ["base/b.h", "base/c.h"], "base/b.c": ["base/c.h"]}) == ""


@pytest.mark.parametrize(
    ("folder", "suffixes"),
    [("base", [".c", ".h"]), ("python", [".py"]), ("../tests/kinds", [".py"])],
)
def test_a_folder_has_at_most_20_modules(check, folder, suffixes):
    tree = {f"{folder}/m{number}{suffix}": [] for number in range(20) for suffix in suffixes}
    assert check(tree | {f"{folder}/subfolder/other.c": []}) == ""
    message = check({f"{folder}/one_more{suffixes[0]}": []})
    assert f"{folder.removeprefix('../')}: has 21 modules, and the limit is 20" in message
