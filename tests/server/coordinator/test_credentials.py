"""Finding out who holds the credentials of a batch of calls."""

from horoball.credentials import Role, new_credential
from horoball_server.coordinator.workflows import access


def test_each_credential_of_a_mixed_batch_gets_its_own_holder(world):
    coordinator = world.coordinator
    codes, _ = access.issue_codes(coordinator, ["first", "second", "third"], load=False)
    first = new_credential(Role.DEVICE)
    second = new_credential(Role.DEVICE)
    access.enrol(
        coordinator, list(zip(access.identify(coordinator, codes[:2]), [first, second], strict=True))
    )
    _, key = access.issue_key(coordinator, Role.MARKETER, "shop")

    batch = [second, new_credential(Role.DEVICE), key, first, codes[2], second]
    assert [caller and (caller.role, caller.holder) for caller in access.identify(coordinator, batch)] == [
        (Role.DEVICE, "second"),
        None,
        (Role.MARKETER, "shop"),
        (Role.DEVICE, "first"),
        (Role.ENROLMENT, "third"),
        (Role.DEVICE, "second"),
    ]
