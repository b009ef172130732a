"""Runs each cmocka test of tests/unit by name."""

import re

import pytest

from support.programs import BUILD, ROOT, run

UNITS = [
    (source.stem, name)
    for source in sorted((ROOT / "tests/unit").glob("*.c"))
    for name in re.findall(r"^UNIT\((\w+)\)", source.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize(("program", "name"), UNITS)
def test_unit(program, name):
    result = run(BUILD / "tests" / program, name)
    output = result.stdout + result.stderr
    if "SKIPPED" in output:
        pytest.skip("this CPU lacks the vector instructions")
    assert result.returncode == 0 and "[  PASSED  ] 1 test(s)" in output, output
