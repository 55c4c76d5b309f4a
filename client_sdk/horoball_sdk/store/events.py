from horoball_sdk.store.history import Events as Events  # MOVED  # noqa
