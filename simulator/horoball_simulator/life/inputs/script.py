from horoball_simulator.life.script import Script as Script  # MOVED  # noqa
from horoball_simulator.life.script import read_script as read_script  # MOVED  # noqa
