from horoball_simulator.load.faults import KINDS  # MOVED  # noqa
from horoball_simulator.load.faults import forged_report  # MOVED  # noqa
