"""Jobs on several hosts, over TCP with keys, and under faults. Run by `make test-cluster`."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
import torch

from models.interactions import synthetic_rows
from support import ranks
from support.daemons import Daemon, keygen
from support.hosts import Network
from support.programs import BUILD, ROOT, children_of, wait_for
from support.ratings import keys_for, write_ratings

FAULTS, SEED = int(os.environ.get("FAULTS") or 200), int(os.environ.get("SEED") or 0)
ROWS = synthetic_rows(users=2500, items=300)
CACHE_BYTES = 64 << 20
COSTLY_ROWS = [(user, (user + i) % 20_000, 1, i) for user in range(20_000) for i in range(2)]
COSTLY_OPTIONS = ["split=test", "sampler=popularity", "negatives=1000", "batch_size=4000"]


class Cluster:
    """Two replicas, and two hosts for trainers."""

    def __init__(self, network, folder):
        self.folder, self.processes, self.daemons = folder, [], []
        self.feeders = [network.add(f"feeder{n}") for n in range(2)]
        self.workers = [network.add(f"worker{n}") for n in range(2)]
        keys = keygen(folder, "server", "trainer")
        shutil.copy(folder / "trainer.pub", folder / "authorized")
        datasets = {
            "data": keys_for(write_ratings(folder / "ratings.csv", ROWS)),
            "costly": keys_for(write_ratings(folder / "costly.csv", COSTLY_ROWS)),
        }
        endpoints = [f"tcp://{host.address}:7470" for host in self.feeders]
        for host, endpoint in zip(self.feeders, endpoints, strict=True):
            # Small bundles, so that no client is far ahead of a fault.
            server = {"ring_memory": "64M", "cache_dir": network.add_disk(folder, CACHE_BYTES)}
            self.daemons.append(
                Daemon(datasets, tcp=endpoint, prefix=host.prefix, **server, **keys)
            )
        self.environment = os.environ | {
            "FEEDERD_ENDPOINT": ",".join(endpoints),
            "FEEDERD_SERVER_KEY": str(folder / "server.pub"),
            "FEEDERD_SECRET_KEY_FILE": str(folder / "trainer.key"),
            "GLOO_SOCKET_IFNAME": "eth0",
            "OMP_NUM_THREADS": "1",
        }

    def python(self, worker, log, *arguments):
        with (self.folder / log).open("a") as out:
            command = [*self.workers[worker].prefix, sys.executable, *map(str, arguments)]
            self.processes.append(
                subprocess.Popen(command, env=self.environment, stdout=out, stderr=out)
            )
        return self.processes[-1]

    def torchrun(self, name, hosts, each):
        flags = [
            "--nnodes",
            hosts,
            "--nproc-per-node",
            each,
            "--master-addr",
            self.workers[0].address,
        ]
        flags += ["--master-port", 29500 + len(self.processes)]
        script = [ROOT / "docs/examples/ddp.py", "data", self.folder / name, 2]
        return [
            self.python(
                n, f"{name}.log", "-m", "torch.distributed.run", *flags, "--node-rank", n, *script
            )
            for n in range(hosts)
        ]

    def finish(self, name, launchers):
        """The last checkpoint, and the last hit rate."""
        statuses, log = (
            [process.wait(300) for process in launchers],
            (self.folder / f"{name}.log").read_text(),
        )
        assert not any(statuses), log
        return torch.load(self.folder / name), float(re.findall(r"HR@10 ([\d.]+)", log)[-1])


@pytest.fixture
def cluster(tmp_path):
    network, cluster = Network(), None
    try:
        try:
            network.add("switch")
        except PermissionError as error:
            pytest.skip(f"network namespaces are not allowed: {error}")
        yield (cluster := Cluster(network, tmp_path))
    finally:
        for process in cluster.processes if cluster else ():
            for pid in children_of(process.pid) if process.poll() is None else ():
                os.kill(pid, signal.SIGKILL)
            process.kill()
            process.wait()
        try:
            for daemon in cluster.daemons if cluster else ():
                daemon.close()
        finally:
            network.close()


def assert_same_training(found, expected):
    assert found[0]["stream"] == expected[0]["stream"] and abs(found[1] - expected[1]) < 0.002
    torch.testing.assert_close(found[0]["model"], expected[0]["model"], rtol=0, atol=1e-4)
    assert found[0]["optimiser"]["state"][0]["step"] == expected[0]["optimiser"]["state"][0]["step"]


def test_ddp_gives_the_weights_of_one_process_even_if_it_is_killed_and_shrinks(cluster):
    """Equal weights after equally many steps mean that each sample was trained on once."""
    alone = cluster.finish("alone", cluster.torchrun("alone", 1, 1))
    launchers = cluster.torchrun("spread", 2, 2)
    wait_for(lambda: [len(daemon.status()["streams"]) for daemon in cluster.daemons] == [2, 2], 120)
    assert_same_training(cluster.finish("spread", launchers), alone)

    launchers = cluster.torchrun("killed", 2, 2)
    wait_for((cluster.folder / "killed").exists, 120)
    for pid in [pid for launcher in launchers for pid in children_of(launcher.pid)]:
        os.kill(pid, signal.SIGKILL)
    assert all(launcher.wait(120) for launcher in launchers)
    state = torch.load(cluster.folder / "killed")["stream"]
    assert state["epoch"] == 0 and state["position"] > 0
    write_ratings(
        cluster.folder / "ratings.csv", ROWS[500:]
    )  # and the night's refresh comes in between
    for daemon in cluster.daemons:
        daemon.reload()
    assert_same_training(cluster.finish("killed", cluster.torchrun("killed", 2, 1)), alone)


class Job:
    """Four ranks that checksum their batches, and the faults that can befall them."""

    def __init__(self, cluster, rng, transport):
        self.cluster, self.rng, self.transport = cluster, rng, transport
        self.failed_reloads = 0
        with cluster.daemons[1].stream(rank=0, **ranks.OPTIONS) as stream:
            self.first_state = stream.state_dict()
        cluster.daemons[0].info()
        for rank in range(4):
            self.path(rank).write_text(
                json.dumps({"steps": 0, "checksum": 0, "state": self.first_state})
            )
        self.trainers = [self.launch(rank) for rank in range(4)]

    def path(self, rank):
        return self.cluster.folder / f"rank{rank}.json"

    def launch(self, rank):
        return self.cluster.python(
            rank // 2, f"rank{rank}.log", ranks.__file__, rank, self.path(rank), self.transport
        )

    def saved(self):
        return [json.loads(self.path(rank).read_text()) for rank in range(4)]

    def logs(self):
        return [(self.cluster.folder / f"rank{rank}.log").read_text() for rank in range(4)]

    def await_progress(self):
        """Of more batches than a rank can have had in hand."""

        def done():
            assert all(trainer.poll() is None for trainer in self.trainers), self.logs()
            return all(
                now["steps"] >= then["steps"] + 15
                for now, then in zip(self.saved(), before, strict=True)
            )

        before = self.saved()
        wait_for(done)

    def daemon(self):
        """One that has ranks."""

        def with_ranks():
            daemons = self.cluster.daemons
            return [daemon for daemon in daemons if "chaos" in str(daemon.status()["streams"])]

        return self.rng.choice(wait_for(with_ranks))

    def pause(self):
        """Now and then for so long that the ranks go to the other replica."""
        time.sleep(2.7 if self.rng.random() < 0.06 else 0.2 * self.rng.random())

    def freeze(self, process):
        process.send_signal(signal.SIGSTOP)
        self.pause()
        process.send_signal(signal.SIGCONT)

    def lose_packets(self, percent, meanwhile):
        host = self.rng.choice(self.cluster.feeders + self.cluster.workers)
        host.drop(percent)
        meanwhile()
        host.drop(0)

    def kill_daemon(self, meanwhile):
        daemon = self.daemon()
        daemon.kill()
        meanwhile()
        daemon.start()

    def change_data(self, version):
        folder = self.cluster.folder
        os.replace(write_ratings(folder / "next", ROWS[version * 99 :]), folder / "ratings.csv")

    def reload(self):
        self.change_data(self.rng.randrange(3))
        self.daemon().reload()

    def reload_with_a_full_disk(self):
        daemon = self.daemon()
        self.change_data(self.rng.randrange(3))
        ballast = daemon.cache / "ballast"
        with pytest.raises(OSError, match="No space left"):
            ballast.write_bytes(bytes(CACHE_BYTES))
        error = daemon.reload()["datasets"][0].get("error", "")
        self.failed_reloads += "free some space" in error
        self.await_progress()
        ballast.unlink()

    def damage_the_cache(self):
        """The job's data is put back first, so that its version can be rebuilt."""
        daemon = self.daemon()
        self.change_data(0)
        daemon.reload()
        (path,) = daemon.cache.glob(f"*{self.first_state['fingerprint']}.version")
        size = path.stat().st_size
        with path.open("r+b") as file:
            if self.rng.random() < 0.5:
                file.truncate(self.rng.randrange(size))
            else:
                file.seek(self.rng.randrange(size // 2))
                file.write(self.rng.randbytes(5000))
        assert daemon.info()["fingerprint"] == self.first_state["fingerprint"]

    def add_a_costly_neighbour(self):
        daemon = self.daemon()
        command = [BUILD / "bin/feederctl", "-e", daemon.endpoint, "bench", "costly"]
        with subprocess.Popen([*command, *COSTLY_OPTIONS, "seconds=600"]) as neighbour:
            try:
                wait_for(lambda: "costly" in str(daemon.status()["streams"]))
                self.await_progress()
            finally:
                neighbour.kill()

    def kill_trainer(self):
        rank = self.rng.randrange(4)
        self.trainers[rank].kill()
        self.trainers[rank].wait()
        self.trainers[rank] = self.launch(rank)

    def faults(self):
        """Each with how often it comes."""
        return {
            "daemon killed": (3, lambda: self.kill_daemon(self.pause)),
            "daemon stopped": (3, lambda: self.freeze(self.daemon().process)),
            "daemon restarted": (3, lambda: self.daemon().restart()),
            "reload": (3, self.reload),
            "disk full": (2, self.reload_with_a_full_disk),
            "cache damaged": (2, self.damage_the_cache),
            "costly neighbour": (2, self.add_a_costly_neighbour),
            "link cut": (3, lambda: self.lose_packets(100, self.pause)),
            "5% packet loss": (2, lambda: self.lose_packets(5, self.await_progress)),
            "replica lost": (1, lambda: self.kill_daemon(self.await_progress)),
            "trainer killed": (3, self.kill_trainer),
            "trainer stopped": (3, lambda: self.freeze(self.rng.choice(self.trainers))),
        }


@pytest.mark.parametrize("transport", ["socket", "shm"])
def test_every_rank_gets_the_batches_of_a_run_without_faults(cluster, start, tmp_path, transport):
    print(f"\nto replay it: make test-cluster SEED={SEED} FAULTS={FAULTS}")
    if transport == "shm":  # the hosts share one file system, and so reach the daemons' ipc sockets
        endpoints = [daemon.endpoint for daemon in cluster.daemons]
        cluster.environment["FEEDERD_ENDPOINT"] = ",".join(endpoints)
    job = Job(cluster, random.Random(SEED), transport)
    faults = job.faults()
    if transport == "shm":
        del faults["link cut"], faults["5% packet loss"]
    deck = [name for name, (count, _) in faults.items() for _ in range(count)]
    names = [name for _ in range(FAULTS) for name in job.rng.sample(deck, len(deck))][:FAULTS]
    job.await_progress()
    for name in names:
        faults[name][1]()
        job.await_progress()
    assert job.failed_reloads or "disk full" not in names

    for daemon in cluster.daemons:
        daemon.kill()
    assert [trainer.wait(3 * ranks.TIMEOUT) for trainer in job.trainers] == [1] * 4
    waits = [float(re.search(r"timed out after ([\d.]+) s\n$", log)[1]) for log in job.logs()]
    assert all(ranks.TIMEOUT - 0.5 < wait < ranks.TIMEOUT + 2 for wait in waits), waits

    calm = start({"data": keys_for(write_ratings(tmp_path / "calm.csv", ROWS))})
    for rank, saved in enumerate(job.saved()):
        with calm.stream(rank=rank, **ranks.OPTIONS) as stream:
            assert ranks.checksum(stream.steps(saved["steps"])) == saved["checksum"]
    moves = sum(log.count("trying the next replica") for log in job.logs())
    steps = [saved["steps"] for saved in job.saved()]
    print(f"{dict(Counter(names))}\nsteps {steps}, {moves} moves, time-outs after {waits} s")
