from horoball.schema.sensitive_flags import flag
from horoball_simulator.populations.purchases import PurchaseLog
from tests.harness import SCHEMA


def test_a_sensitive_or_unknown_purchase_shows_in_no_recorded_day():
    log = PurchaseLog(("Health > Diabetes", "Kites", "Food > Tea"), (0, 5, 91), (1, 1, 1))
    assert log.seen_on(90, flag(SCHEMA), enrolled_day=80).recorded_days == 0
    assert log.seen_on(100, flag(SCHEMA)).recorded_days == 10
    assert log.seen_on(100, flag(SCHEMA), enrolled_day=80).recorded_days == 21
