from horoball_console.config import ConsoleConfig as Settings  # MOVED  # noqa
