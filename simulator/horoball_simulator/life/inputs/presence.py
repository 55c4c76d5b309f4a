from horoball_simulator.life.script import NEVER as NEVER  # MOVED  # noqa
from horoball_simulator.life.script import Stay as Stay  # MOVED  # noqa
