from horoball_simulator.life.script import MAX_DAY as MAX_DAY  # MOVED  # noqa
