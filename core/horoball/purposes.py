from horoball.tasks.registry import Purpose as Purpose  # MOVED  # noqa
