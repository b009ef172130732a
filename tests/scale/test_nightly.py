"""Runs the nightly job of docs/scale.md, as it is written there."""

import os
import subprocess
import sys

from support.objects.server import ObjectServer
from support.programs import BUILD, blocks, succeed

PAGE = "docs/scale.md"
DAY_ROWS = 2560


def test_a_trainer_resumes_across_a_night(start, tmp_path):
    build_config, serve_config = blocks(PAGE, "yaml")
    build, reload = blocks(PAGE, "sh")
    (train,) = blocks(PAGE, "python")
    (tmp_path / "build.yaml").write_text(build_config)

    with ObjectServer() as server:
        environment = os.environ | server.environment | {"PATH": f"{BUILD}/bin:/usr/bin:/bin"}
        options = {"cwd": tmp_path, "env": environment}

        def add_day(day):
            rows = (f"{row % 2},site{row * day % 7}\n" for row in range(DAY_ROWS))
            server.put(f"days/{day}.csv", "click,site\n" + "".join(rows))

        def run_job(night):
            environment["XDG_CACHE_HOME"] = str(tmp_path / f"cache{night}")
            return succeed("sh", "-ec", "exec 2>&1\n" + build, **options)

        add_day(1), add_day(2)
        run_job(1)
        daemon = start({"ads": {"index": "absent.feed"}}, environment=server.environment)
        daemon.stop()
        server_keys = f"server: {{listen: '{daemon.endpoint}', cache_dir: cache}}\n"
        daemon.config.write_text(server_keys + serve_config)
        daemon.start()
        environment["FEEDERD_ENDPOINT"] = daemon.endpoint
        dying = train.replace("  # train here", "; batch.step == 5 and __import__('os')._exit(9)")
        assert subprocess.run([sys.executable, "-c", dying], **options).returncode == 9

        add_day(3)
        assert "files read: 1; parts reused: 2" in run_job(2)
        assert "new version" in succeed("sh", "-ec", reload, **options)
        daemon.restart()
        resumed, next_run = (succeed(sys.executable, "-c", train, **options) for _ in range(2))
    assert resumed.splitlines() == [f"{step} {2 * DAY_ROWS}" for step in range(5, 20)]
    assert next_run.splitlines() == [f"{step} {3 * DAY_ROWS}" for step in range(30)]
