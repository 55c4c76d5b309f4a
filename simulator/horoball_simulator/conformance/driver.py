"""The Python SDK's driver for the conformance check, and the pattern for a port's driver.

Run it as: python -m horoball_simulator.conformance.driver join.json
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from horoball.clock import Clock, SystemClock
from horoball_sdk import AppConfig, Profile, Purpose
from horoball_sdk.store.store import Store


def drive(join_file: Path, clock: Clock = SystemClock()) -> None:
    """Follow the steps of a conformance check's join file with a new phone."""
    config = AppConfig.load(join_file)
    steps = json.loads(join_file.read_bytes())["check"]
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "profile.db")
        with Profile(store, config, clock=clock) as profile:
            for step in steps:
                _follow(step, profile, store, config, clock)


def _follow(step: dict[str, Any], profile: Profile, store: Store, config: AppConfig, clock: Clock) -> None:
    def set_secret(secret: str) -> None:
        with store.transaction():
            store.state.lot_secret = bytes.fromhex(secret)

    def offers(limit: int, accept: list[str], dismiss: list[str]) -> None:
        for offer in profile.offers(limit):
            profile.mark_shown(offer)
            if offer.title in accept:
                profile.accept(offer)
            if offer.title in dismiss:
                profile.dismiss(offer)

    def sync() -> None:
        if error := profile.sync().error:
            raise error

    actions: dict[str, Any] = {
        "set_secret": set_secret,
        "consent": lambda purpose: profile.consent(Purpose(purpose), notice_version="check"),
        "declare_adult": profile.declare_adult,
        "enrol": lambda: profile.enrol(config.enrolment_code),
        "sync": sync,
        "like": lambda categories: profile.like(*categories),
        "dislike": lambda categories: profile.dislike(*categories),
        "set_attribute": profile.set_attribute,
        "block_sponsor": profile.block_sponsor,
        "offers": offers,
        "purchase": lambda categories, **rest: profile.record_purchase(*categories, **rest),
        "refund": profile.remove_purchase,
        "event": profile.record_event,
        "wait": clock.sleep,
        "erase": profile.erase,
    }
    actions[step["do"]](**{name: value for name, value in step.items() if name != "do"})


if __name__ == "__main__":
    drive(Path(sys.argv[1]))
