from horoball_sdk.store.history import CountedOnce as CountedOnce  # MOVED  # noqa
