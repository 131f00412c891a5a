"""A real Dask scheduler and workers, each a process, all pinned to loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

PINNED = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """`setting` is the value of "cluster" that reaches it."""

    def __init__(self, folder, tls):
        self.workers = []
        self.setting = {}
        self._folder = folder
        self._processes = []
        self._flags = [*PINNED, "--scheduler-file", str(folder / "scheduler.json")]
        if tls:
            self.setting = issue_certificates(folder)
            self._flags += ["--protocol", "tls", "--tls-ca-file", self.setting["tlsCaFile"]]
            self._flags += ["--tls-cert", self.setting["tlsCert"], "--tls-key", self.setting["tlsKey"]]

    def start_scheduler(self):
        self.scheduler = self._start("dask_scheduler", "--port", "0")

    def add_worker(self):
        self.workers.append(
            self._start("dask_worker", "--no-nanny", "--nthreads", "1", "--memory-limit", "0")
        )

    def wait_for_workers(self):
        log, deadline = self._folder / "dask.log", time.monotonic() + 120
        while log.read_text().count("Registered to:") < len(self.workers):
            assert time.monotonic() < deadline, log.read_text()
            assert self.scheduler.poll() is None, log.read_text()
            time.sleep(0.05)
        self.setting["address"] = json.loads((self._folder / "scheduler.json").read_text())["address"]

    def stop(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, module, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{module}", *self._flags, *arguments]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self._folder)}
        with (self._folder / "dask.log").open("a") as log:
            process = subprocess.Popen(command, cwd=self._folder, env=environment, stdout=log, stderr=log)
        self._processes.append(process)
        return process


def issue_certificates(folder):
    """The TLS keys of "cluster", from a new authority."""
    import trustme

    authority = trustme.CA()
    leaf = authority.issue_cert("127.0.0.1")
    blobs = {
        "tlsCaFile": authority.cert_pem,
        "tlsCert": leaf.cert_chain_pems[0],
        "tlsKey": leaf.private_key_pem,
    }
    for key, blob in blobs.items():
        blob.write_to_path(folder / f"{key}.pem")
    return {key: str(folder / f"{key}.pem") for key in blobs}


@contextmanager
def dask_cluster(folder, *, workers, tls=False):
    cluster = Cluster(folder, tls)
    try:
        cluster.start_scheduler()
        for _ in range(workers):
            cluster.add_worker()
        cluster.wait_for_workers()
        yield cluster
    finally:
        cluster.stop()
