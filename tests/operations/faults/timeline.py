"""The time that every process of a run shares: it can skip ahead, and a server's clock can be wrong for a while."""

import time
from dataclasses import dataclass
from pathlib import Path

from horoball.clock import SystemClock


@dataclass(frozen=True)
class Timeline(SystemClock):
    folder: Path
    role: str = "operator"

    def now(self):
        now = time.time()
        [skipped] = self._read("skipped", 0)
        wrong, until = self._read(f"{self.role}.jump", 0, 0)
        return now + skipped + wrong * (now < until)

    def sleep(self, seconds):
        """A phone's padding only slows the run."""

    def skip(self, seconds):
        self._write("skipped", self._read("skipped", 0)[0] + seconds)

    def jump(self, role, seconds, *, lasting):
        self._write(f"{role}.jump", seconds, time.time() + lasting)

    def _read(self, name, *default):
        path = self.folder / name
        return [float(number) for number in path.read_text().split()] if path.exists() else default

    def _write(self, name, *values):
        (draft := self.folder / f"{name}.draft").write_text(" ".join(map(str, values)))
        draft.replace(self.folder / name)
