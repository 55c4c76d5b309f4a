"""The helper's process, as `horoball_server.processes.started` runs it."""

import sys
from pathlib import Path

from horoball.clock import SystemClock
from horoball_server.helper.service import serve_helper
from horoball_server.processes import run_as_child

if __name__ == "__main__":
    run_as_child(serve_helper(Path(sys.argv[1]), SystemClock()))
