"""Seeded faults in two replicas and their clients, while jobs of every kind read from them.

Each job is one of the promise tests' cases, with a rank on each transport. FAULTS sets the number.
"""

import hashlib
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from kinds import test_promises as promises
from models.interactions import synthetic_rows
from support.batches import digest
from support.programs import wait_for
from support.ratings import keys_for, write_ratings

datasets = promises.datasets
FAULTS = int(os.environ.get("FAULTS") or 200)
SEED = int(os.environ.get("SEED") or 1)
TRANSPORTS = ["shm", "socket"]
STEPS_AFTER_A_FAULT = 24  # more than a client and a ring hold, when each bundle is one batch
ONE_BATCH_BUNDLES = {"ring_memory": "256M", "max_streams": 1_000_000}
ROWS = synthetic_rows()


class Rank:
    def __init__(self, replicas, case, number):
        self.replicas, self.case, self.number = replicas, case, number
        self.steps, self.checksum = 0, hashlib.sha256()
        self.fingerprint = None
        self.stream = self.open()
        self.fingerprint = self.stream.state_dict()["fingerprint"]

    def open(self):
        batch_size = 5 * self.case.options.get("chunk_size", 1)
        options = {"seed": 7, "shuffle": True, "batch_size": batch_size} | self.case.options
        return self.replicas[0].stream(
            self.case.dataset,
            endpoint=",".join(replica.endpoint for replica in self.replicas),
            transport=TRANSPORTS[self.number],
            fingerprint=self.fingerprint,
            rank=self.number,
            world_size=len(TRANSPORTS),
            **options,
        )

    def take(self, steps):
        for batch in self.stream.steps(steps):
            self.checksum.update(digest([batch]).encode())
        self.steps += steps

    def resume(self):
        state = self.stream.state_dict()
        self.stream.close()
        self.stream = self.open()
        self.stream.load_state_dict(state)


def kill(replica, rng, job):
    replica.kill()
    replica.start()
    replica.status()


def restart(replica, rng, job):
    replica.restart()
    replica.status()


def pause(replica, rng, job):
    replica.process.send_signal(signal.SIGSTOP)
    time.sleep(rng.uniform(0, 0.02))
    replica.process.send_signal(signal.SIGCONT)


def reload(replica, rng, job):
    replica.process.send_signal(signal.SIGHUP)


def refresh(replica, rng, job):
    """Gives one dataset a new version. Its job must keep the old one."""
    rows = ROWS[rng.randrange(1, 20) :]
    write_ratings(replica.nightly.with_suffix(".new"), rows).rename(replica.nightly)
    reload(replica, rng, job)


def damage(replica, rng, job):
    """Only where the sources still give that version, and so can repair it."""
    if job[0].case.dataset == "nightly":
        return refresh(replica, rng, job)
    dataset = job[0].case.dataset.partition("=")[0]
    fingerprint = replica.fingerprint(dataset)
    (path,) = wait_for(lambda: list(replica.cache.glob(f"*-{fingerprint}.version"))[:1])
    with path.open("r+b") as file:
        if rng.random() < 0.5:
            file.truncate(rng.randrange(path.stat().st_size + 1))
        else:
            file.write(bytes(path.stat().st_size))


def abandon(replica, rng, job):
    """A neighbour opens the same data, and leaves in the middle of a bundle."""
    with job[0].open() as stream:
        next(iter(stream))


def resume(replica, rng, job):
    rng.choice(job).resume()


DECK = [kill, kill, restart, pause, pause, reload, refresh, damage, abandon, resume, resume]


def test_every_rank_gets_the_batches_of_a_run_without_faults(start, datasets, tmp_path):
    print(f"\nto replay it: make test-storm SEED={SEED} FAULTS={FAULTS}")
    rng = random.Random(SEED)
    nightly = write_ratings(tmp_path / "nightly.csv", ROWS)
    datasets = datasets | {"nightly": keys_for(nightly, min_user_items=2)}
    cases = [*promises.CASES.values(), promises.Case("nightly", {"negatives": 3}, golden="")]
    calm, *replicas = (start(datasets, **ONE_BATCH_BUNDLES) for _ in range(3))
    for replica in calm, *replicas:
        replica.nightly = nightly
        replica.info("nightly")
    jobs = [[Rank(replicas, case, number) for number in range(len(TRANSPORTS))] for case in cases]

    faults = rng.choices(DECK, k=FAULTS)
    with ThreadPoolExecutor(1) as saboteur:
        for fault in faults:
            job = rng.choice(jobs)
            under_way = saboteur.submit(
                fault, rng.choice(replicas), random.Random(rng.random()), job
            )
            if fault is not resume:  # a stream is for one thread at a time
                for rank in job:
                    rank.take(STEPS_AFTER_A_FAULT)
            under_way.result()
            for rank in job:
                rank.take(STEPS_AFTER_A_FAULT)

    for job in jobs:
        for rank in job:
            undisturbed = Rank([calm], rank.case, rank.number)
            undisturbed.take(rank.steps)
            assert undisturbed.checksum.digest() == rank.checksum.digest(), rank.case
    assert all(replica.process.poll() is None for replica in replicas)
    print(dict(Counter(fault.__name__ for fault in faults)))
    print(f"{len(jobs)} jobs took {sum(rank.steps for job in jobs for rank in job)} batches")
