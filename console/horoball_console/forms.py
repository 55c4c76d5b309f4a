"""Form fields for numbers and money, as people type them."""

from contextlib import suppress
from typing import Any

from wtforms import Field
from wtforms.widgets import NumberInput, TextInput

from horoball_console import coordinator


def tidy(text: str | None) -> str:
    """Strip typed text, and drop the carriage returns that browsers end its lines with."""
    return (text or "").replace("\r\n", "\n").strip()


class NumberField(Field):
    """A form field for a number within limits, which is whole unless `step` is "any". Left empty, it holds None."""

    data: Any

    def __init__(self, label: str, least: float, most: float, *, step: str = "1", **options: Any) -> None:
        super().__init__(label, **options)
        self._least = least
        self._most = most
        self._kind = float if step == "any" else int
        self.widget = NumberInput(step=step, min=least, max=most)

    def process_formdata(self, valuelist: list[str]) -> None:
        self.data = None
        if valuelist and valuelist[0].strip():
            with suppress(ValueError):
                number = self._kind(valuelist[0])
                if self._least <= number <= self._most:
                    self.data = number
                    return
            noun = "a whole number" if self._kind is int else "a number"
            raise ValueError(f"Enter {noun} from {self._least:g} to {self._most:g}.")

    def _value(self) -> str:
        if self.raw_data:
            return str(self.raw_data[0])
        return "" if self.data is None else f"{self.data:.10g}"


class MoneyField(Field):
    """A form field for an amount typed in the currency's own units. It holds minor units, or None if left empty."""

    data: Any
    widget = TextInput()

    def process_formdata(self, valuelist: list[str]) -> None:
        self.data = None
        if valuelist and valuelist[0].strip():
            self.data = coordinator.currency().read(valuelist[0])

    def __call__(self, **attributes: Any) -> Any:
        return super().__call__(inputmode="decimal", **attributes)

    def _value(self) -> str:
        if self.raw_data:
            return str(self.raw_data[0])
        return "" if self.data is None else coordinator.currency().plain(self.data)
