from horoball_simulator.phones.fleet import SimulatedStore  # MOVED  # noqa
