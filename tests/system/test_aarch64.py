"""Run by `make test-aarch64`, which cross-compiles first."""

from support.programs import BUILD, run


def test_the_sampler_gives_the_same_bytes_on_aarch64():
    native = run(BUILD / "tests/sample_digest").stdout.split()
    emulated = run("qemu-aarch64", BUILD / "aarch64/sample_digest").stdout.split()
    assert emulated == ["scalar", native[1]]
