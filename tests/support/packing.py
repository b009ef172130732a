"""Compressing and archiving bytes."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

from support.programs import run


def zstd(content, *flags):
    return run("zstd", "-c", *flags, input=content, text=False).stdout


def zipped(content, names=("data.csv",), comment=b""):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = comment
        for name in names:
            archive.writestr(name, content)
    return out.getvalue()


def tarred(content, names=("data.csv",)):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


CODECS = {
    "gzip": lambda content: gzip.compress(content, 1),
    "bzip2": lambda content: bz2.compress(content, 1),
    "xz": lambda content: lzma.compress(content, preset=0),
    "zstd": zstd,
}
