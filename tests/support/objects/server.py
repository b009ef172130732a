"""A real S3 server on loopback, MinIO, for tests and benchmarks.

`micromamba create -p build/s3 -c conda-forge minio-server` installs it. Every client gets an
explicit endpoint and test keys, so that no other host is ever contacted.
"""

import contextlib
import http.client
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.programs import ROOT, free_port, wait_for

MINIO = ROOT / "build/s3/bin/minio"
ACCESS_KEY = "feederd-test-access"
SECRET_KEY = "feederd/test+secret/0123456789"
REGION = "us-east-1"
BUCKET = "data"


def environment_for(endpoint):
    """What a daemon needs to use the store at endpoint, in place of all of the user's own."""
    inherited = {name: "" for name in os.environ if name.startswith("AWS_")}
    return inherited | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
        "NO_PROXY": "127.0.0.1",
    }


def _quick_folder():
    """MinIO syncs each object to the disk, which is several times slower than memory."""
    has_room = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2 << 30
    return "/dev/shm" if has_room else None


class ObjectServer:
    """A server with the empty bucket BUCKET. As a context manager, it ends and is deleted.

    environment is for a daemon: Daemon(datasets, environment=server.environment).
    files is a pyarrow file system, whose paths are BUCKET/KEY.
    """

    def __init__(self, folder=None):
        """The objects are kept within folder, or else in memory if there is room."""
        if not MINIO.exists():
            pytest.skip(
                "needs an S3 server: micromamba create -p build/s3 -c conda-forge minio-server"
            )
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # for the pyarrow of this process
        filesystems = pytest.importorskip("pyarrow.fs")
        self._folder = tempfile.TemporaryDirectory(
            prefix="feederd-s3-", dir=folder or _quick_folder()
        )
        self.folder = Path(self._folder.name)
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.environment = environment_for(self.endpoint)
        self.process = None
        try:
            self.start()
            self.files = filesystems.S3FileSystem(
                access_key=ACCESS_KEY,
                secret_key=SECRET_KEY,
                region=REGION,
                endpoint_override=f"127.0.0.1:{self.port}",
                scheme="http",
                allow_bucket_creation=True,
                allow_delayed_open=True,  # so that a small upload is one request
            )
            self.files.create_dir(BUCKET)
        except BaseException:
            self.close()
            raise

    def start(self):
        """Starts it, also after kill, with the same port and objects, and waits until it serves."""
        environment = {
            "HOME": str(self.folder),
            "PATH": os.environ["PATH"],
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            "MINIO_CI_CD": "on",  # which makes it set aside less memory
        }
        address = f"127.0.0.1:{self.port}"
        command = [MINIO, "server", "--quiet", "--address", address, self.folder / "objects"]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        wait_for(self._is_ready)

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        with contextlib.closing(connection), contextlib.suppress(OSError):
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        return False

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        self._folder.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def url(self, key=""):
        return f"s3://{BUCKET}/{key}"

    def put(self, key, content):
        """Uploads text or bytes, and gives the URL."""
        with self.files.open_output_stream(f"{BUCKET}/{key}", compression=None) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
        return self.url(key)

    def get(self, key):
        with self.files.open_input_stream(f"{BUCKET}/{key}", compression=None) as stream:
            return stream.read()

    def delete(self, key):
        self.files.delete_file(f"{BUCKET}/{key}")

    def put_folder(self, prefix, folder):
        """Uploads all the files below a folder, and gives the URL of the prefix."""

        def put_file(path):
            self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put_file, [path for path in folder.rglob("*") if path.is_file()]))
        return self.url(prefix)
