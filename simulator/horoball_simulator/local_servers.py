from horoball_simulator.rig import Operator  # MOVED  # noqa
from horoball_simulator.rig import free_ports  # MOVED  # noqa
from horoball_simulator.rig import open_rounds  # MOVED  # noqa
from horoball_simulator.rig import in_processes as local_servers  # MOVED  # noqa
from horoball_simulator.rig import ProcessRig as LocalServers  # MOVED  # noqa
