"""Start the peers' servers, and talk to them."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks._speed.peers import PEERS

HERE = Path(__file__).parent


class Servers(ExitStack):
    """One process per peer package, started when first needed."""

    def __init__(self, adelie_python, rscript):
        super().__init__()
        self.adelie_python, self.rscript = adelie_python, rscript
        self.processes, self.versions = {}, {}

    def version(self, peer):
        """The version of the peer's package, or None if it is absent."""
        package = PEERS[peer].package
        if package not in self.versions:
            self.versions[package] = self._start(package)
        return self.versions[package]

    def ask(self, peer, *request):
        process = self.processes[PEERS[peer].package]
        print(peer, *request, sep="\t", file=process.stdin, flush=True)
        reply = process.stdout.readline().strip()
        if not reply:
            raise RuntimeError(f"The process that times {peer} has ended.")
        return reply

    def _start(self, package):
        python = self.adelie_python if package == "adelie" else sys.executable
        command = [python, "-m", "benchmarks._speed.server", package]
        if package == "glmnet":
            command = [self.rscript, HERE / "server.R"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        try:
            process = subprocess.Popen(command, **pipes)
        except FileNotFoundError:
            return None
        self.processes[package] = self.enter_context(process)
        return process.stdout.readline().strip() or None
