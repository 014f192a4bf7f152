"""The processes of a soak, all on loopback, and the way to wait for them."""

import asyncio
import random
import re
import signal
import socket
import subprocess
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import wire

# Seconds for what takes a moment on a quick machine. Only a failing run waits that long.
PATIENCE = 90


class Failure(Exception):
    """The soak has found a fault, or cannot go on."""


class Refused(Failure):
    """A server has answered the soak's own command with an error."""


async def wait_until(
    what: str, condition: Callable[[], Awaitable[object]], patience: float = PATIENCE, pause: float = 0.1
) -> None:
    """A server that is away or refuses a command counts as "not yet"."""
    deadline, cause = time.monotonic() + patience, ""
    while time.monotonic() < deadline:
        try:
            if await condition():
                return
            cause = ""
        except (*wire.GONE, Refused) as error:
            cause = f": {error}"
        await asyncio.sleep(pause)
    raise Failure(f"timed out waiting until {what}{cause}")


class Process:
    """A program that can be started again and again, with one log in `home`."""

    def __init__(self, name: str, home: Path) -> None:
        self.name, self.home = name, home
        self.log = home / f"{name}.log"
        self.starts = 0
        self.is_wanted = False
        self._child: subprocess.Popen | None = None

    def spawn(self, arguments: Sequence[object]) -> None:
        # The kernel ends the child if the soak is killed.
        command = ["setpriv", "--pdeathsig", "KILL", *map(str, arguments)]
        with open(self.log, "a") as log:
            self._child = subprocess.Popen(command, cwd=self.home, stdout=log, stderr=log, start_new_session=True)
        self.starts += 1

    @property
    def status(self) -> int | None:
        return self._child.poll()

    def send(self, number: int) -> None:
        self._child.send_signal(number)

    async def ended(self, patience: float = PATIENCE) -> int:
        async def has_ended() -> bool:
            return self.status is not None

        await wait_until(f"{self.name} ends", has_ended, patience)
        return self.status

    async def stop(self, number: int = signal.SIGKILL) -> int:
        self.check()
        self.is_wanted = False
        self.send(number)
        return await self.ended()

    async def freeze(self, seconds: float) -> None:
        self.send(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        self.send(signal.SIGCONT)

    def check(self) -> None:
        if self.is_wanted and self.status is not None:
            raise Failure(f"{self.name} ended by itself, with status {self.status}:\n{self.last_words()}")

    def last_words(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-25:])

    def discard(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()


class Server(Process):
    def __init__(self, name: str, home: Path, port: int, arguments: Sequence[object]) -> None:
        super().__init__(name, home)
        self.port, self._arguments = port, arguments

    async def start(self) -> None:
        async def answers() -> object:
            self.check()
            return await self.call("PING")

        self.spawn(self._arguments)
        self.is_wanted = True
        await wait_until(f"{self.name} answers", answers)

    async def call(self, *words: object) -> object:
        try:
            async with asyncio.timeout(PATIENCE):
                (reply,) = await wire.call_all(self.port, [words])
        except TimeoutError:
            raise Failure(f"{self.name} did not answer {words[0]} in {PATIENCE} s") from None
        if isinstance(reply, wire.Error):
            raise Refused(f"{self.name} answered {' '.join(map(str, words[:4]))} with {reply}")
        return reply

    async def fields(self, *words: str) -> dict[str, str]:
        """Of INFO or CLUSTER INFO."""
        return dict(line.split(":", 1) for line in (await self.call(*words)).splitlines() if ":" in line)


class Lab:
    """Owns the ports and the processes, whose files lie in `home`."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._processes: list[Process] = []
        self._locks: list[socket.socket] = []

    def port(self) -> int:
        """Reserved as tests/support/ports.cpp does it, so no test takes it while its server is down."""
        for port in random.sample(range(20000, 32000), 1000):
            lock = socket.socket(socket.AF_UNIX)
            try:
                lock.bind(f"\0keyfan-test-port-{port}".ljust(108, "\0"))
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            except OSError:
                lock.close()
                continue
            self._locks.append(lock)
            return port
        raise Failure("found no free loopback port")

    def process(self, name: str) -> Process:
        self._processes.append(Process(name, self.home))
        return self._processes[-1]

    def server(self, name: str, port: int, *arguments: object) -> Server:
        self._processes.append(Server(name, self.home, port, arguments))
        return self._processes[-1]

    async def watch(self) -> None:
        """Fails once a server has ended by itself."""
        while True:
            for process in self._processes:
                process.check()
            await asyncio.sleep(0.5)

    def check_logs(self) -> None:
        for log in self.home.glob("*.log"):
            if found := re.search(r"(?m)^.*(Sanitizer|runtime error:).*(\n.*){0,25}", log.read_text(errors="replace")):
                raise Failure(f"{log.name} has a sanitizer's report:\n{found[0]}")

    def close(self) -> None:
        for process in self._processes:
            process.discard()
        for lock in self._locks:
            lock.close()
