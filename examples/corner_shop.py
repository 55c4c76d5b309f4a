"""A shop's app in the terminal, which shows how the SDK fits into one.

    horoball dev                                   # in another terminal
    python examples/corner_shop.py join.json

Each screen is a method. The person's actions only touch the file. One background job does all of the syncing.
"""

import cmd
import secrets
import sys
import threading
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from horoball_sdk import AppConfig, Conditions, HoroballError, Offer, Profile, Purpose

NOTICE_VERSION = "1"
QUESTIONS = {
    Purpose.OFFERS: "Show me offers, chosen on this phone",
    Purpose.TRAINING: "Add my interests to noisy sums that improve the offers",
    Purpose.MEASUREMENT: "Add what I do with offers, and what I buy, to noisy totals",
}
RETRY_SECONDS = 60.0
SYNCING = threading.Lock()
"""The lock that makes the app's syncs take turns.

The SDK's `sync` returns at once if another is running, but the first screen needs its downloads and so must wait.
"""


class BackgroundSync(threading.Thread):
    """A thread that syncs a profile in the background, standing in for WorkManager or BGTaskScheduler.

    It keeps to the SDK's schedule, whatever the person does.
    """

    def __init__(self, profile: Profile, new_code: Callable[[], str]) -> None:
        super().__init__(daemon=True)
        self._profile = profile
        self._new_code = new_code
        self.stopping = threading.Event()

    def run(self) -> None:
        while not self.stopping.wait(self.sync_once()):
            pass

    def sync_once(self) -> float:
        """Sync the profile, enrolling it first if need be, and return the seconds until the next sync."""
        try:
            with SYNCING:
                if self._profile.consents() and self._profile.needs_code:
                    self._profile.enrol(self._new_code())
                return self._profile.sync().next_sync_seconds
        except HoroballError:  # The file is busy or full, or the person has just withdrawn.
            return RETRY_SECONDS


class CornerShop(cmd.Cmd):
    """The shop's app as a command prompt, with a `do_` method for each screen.

    `new_code` asks the app's backend for an enrolment code for the person who is signed in. The docstrings of the
    screens are what `help` prints.
    """

    intro = "Welcome to the corner shop. Start with `join`, or type `help`."
    prompt = "> "

    def __init__(self, profile: Profile, new_code: Callable[[], str]) -> None:
        super().__init__()
        self._profile = profile
        self._new_code = new_code

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except HoroballError as error:
            print(error)
            return False

    def emptyline(self) -> bool:
        return False

    def do_join(self, _: str) -> None:
        """join: choose what you agree to."""
        profile = self._profile
        agreed = [purpose for purpose, question in QUESTIONS.items() if _agrees(question)]
        for purpose in set(Purpose).difference(agreed):
            profile.withdraw(purpose)
        if agreed:
            profile.consent(*agreed, notice_version=NOTICE_VERSION)
            profile.declare_adult(_agrees("I am an adult"))
            with SYNCING:
                if profile.needs_code:
                    profile.enrol(self._new_code())
                # Joining is no secret, so this one sync may follow the person's action. It joins no round.
                result = profile.sync(Conditions(downloads_only=True))
                if result.error:
                    print(result.error)

    def do_interests(self, _: str) -> None:
        """interests: see what there is to like."""
        schema = self._profile.schema()
        if schema is None:
            print("Nothing to choose from yet.")
            return
        taxonomy = schema.taxonomy
        liked = {interest.category_id for interest in self._profile.interests() if interest.liked}
        for category, id_ in enumerate(taxonomy.ids):
            if not taxonomy.sensitive[category]:
                print("[x]" if id_ in liked else "[ ]", taxonomy.path(category))

    def do_like(self, name: str) -> None:
        """like NAME: add an interest."""
        if self._profile.like(name):
            print(f"Kept, though the shop knows no {name} yet.")

    def do_offers(self, _: str) -> None:
        """offers: see what is new for you."""
        shown = [offer for offer in self._profile.offers(limit=3) if self._profile.mark_shown(offer)]
        for offer in shown:
            print(_line(offer), *offer.reasons)
        if not shown:
            print(f"No new offers: {self._profile.why_no_offers() or 'none is for you now'}.")

    def do_take(self, number: str) -> None:
        """take NUMBER: put an offer in your wallet and see its code. A deep link would come here."""
        offer = self._profile.offer(int(number)) if number.isdecimal() else None
        if offer is None:
            print("That offer is not available.")
            return
        acceptance = self._profile.accept(offer)
        print(acceptance.notice)
        print("Code:", acceptance.coupon_code, acceptance.link)

    def do_wallet(self, _: str) -> None:
        """wallet: see the offers that you have taken."""
        print("\n".join(map(_line, self._profile.wallet())) or "Your wallet is empty.")

    def do_buy(self, name: str) -> None:
        """buy NAME: everything costs 3.50."""
        self._profile.record_purchase(name, amount_minor=350, id=secrets.token_hex(8))
        print("Thank you.")

    def do_export(self, _: str) -> None:
        """export: see all that is held about you."""
        print(self._profile.export())

    def do_erase(self, _: str) -> None:
        """erase: delete it all."""
        self._profile.erase()
        pending = "The shop's server will be told at the next sync." if self._profile.erasure_pending else ""
        print("Erased.", pending)

    def do_quit(self, _: str) -> bool:
        """quit: leave."""
        return True

    do_EOF = do_quit  # noqa: N815 (cmd's name for the end of input)


def _agrees(question: str) -> bool:
    return input(f"{question}? [y/N] ").lower().startswith("y")


def _line(offer: Offer) -> str:
    until = datetime.fromtimestamp(offer.ends_at).astimezone()
    return f"{offer.id}. {offer.sponsor}: {offer.title}, until {until:%d %B}."


def run(profile: Profile, new_code: Callable[[], str]) -> None:
    """Run the shop's prompt, with its background sync, until the person quits."""
    job = BackgroundSync(profile, new_code)
    job.start()
    try:
        CornerShop(profile, new_code).cmdloop()
    finally:
        job.stopping.set()
        job.join()


if __name__ == "__main__":
    join_file = Path(sys.argv[1] if len(sys.argv) > 1 else "join.json")
    try:
        config = AppConfig.load(join_file)
        with Profile(f"corner-shop-{config.deployment}.db", config) as opened:
            run(opened, lambda: AppConfig.load(join_file).enrolment_code)
    except HoroballError as refusal:
        sys.exit(str(refusal))
