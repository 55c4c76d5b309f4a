"""The reasons for which a report is left out of a sum."""

from enum import StrEnum

from horoball.errors import ConflictError, HoroballError, InvalidError, RefusedError


class Rejection(StrEnum):
    """A reason for which a server leaves a report out of a sum.

    private_sum.proto has an enum of the same name and members. Each value is also an error's `reason`.
    """

    MALFORMED_REPORT = "MALFORMED_REPORT"
    ROUND_CLOSED = "ROUND_CLOSED"
    ALREADY_REPORTED = "ALREADY_REPORTED"
    OUTDATED_KEY = "OUTDATED_KEY"
    UNREADABLE_SHARE = "UNREADABLE_SHARE"
    REPORT_ID_TAKEN = "REPORT_ID_TAKEN"
    INVALID_PROOF = "INVALID_PROOF"
    PAYEE_REPORTED = "PAYEE_REPORTED"

    def error(self) -> HoroballError:
        """Return the error that tells a phone why its report was rejected."""
        kind, message = _ERRORS[self]
        return kind(self.value, message, field="report")


_ERRORS = {
    Rejection.MALFORMED_REPORT: (
        InvalidError,
        "The report's id, digest or helper share has the wrong length.",
    ),
    Rejection.ROUND_CLOSED: (RefusedError, "The round takes no more reports from this phone."),
    Rejection.ALREADY_REPORTED: (ConflictError, "This phone has sent another report to this round."),
    Rejection.OUTDATED_KEY: (RefusedError, "A share is sealed to a key that is no longer in use."),
    Rejection.UNREADABLE_SHARE: (InvalidError, "A share does not open under this round's terms."),
    Rejection.REPORT_ID_TAKEN: (ConflictError, "Another report in this round has the same id."),
    Rejection.INVALID_PROOF: (InvalidError, "The report does not prove that it is within the round's bound."),
    Rejection.PAYEE_REPORTED: (ConflictError, "Another phone of the same person has reported to this round."),
}
