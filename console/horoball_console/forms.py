"""Form fields for what people type in their own units."""

from contextlib import suppress
from typing import Any

from wtforms import Field
from wtforms.widgets import NumberInput, TextInput

from horoball_console.display import money


def tidy(text: str | None) -> str:
    """A filter for text, whose lines browsers end with a carriage return."""
    return (text or "").replace("\r\n", "\n").strip()


class NumberField(Field):
    """A number within limits, or None if it was left empty. It is whole unless `step` is "any"."""

    data: Any

    def __init__(self, label: str, least: float, most: float, *, step: str = "1", **options: Any) -> None:
        super().__init__(label, **options)
        self._least, self._most, self._kind = least, most, float if step == "any" else int
        self.widget = NumberInput(step=step, min=least, max=most)

    def process_formdata(self, valuelist: list[str]) -> None:
        self.data = None
        if valuelist and valuelist[0].strip():
            with suppress(ValueError):
                if self._least <= (number := self._kind(valuelist[0])) <= self._most:
                    self.data = number
                    return
            noun = "a whole number" if self._kind is int else "a number"
            raise ValueError(f"Enter {noun} from {self._least:g} to {self._most:g}.")

    def _value(self) -> str:
        if self.raw_data:
            return str(self.raw_data[0])
        return "" if self.data is None else f"{self.data:.10g}"


class MoneyField(Field):
    """Typed in the currency's own units. Its `data` is in minor units, or None if it was left empty."""

    data: Any
    widget = TextInput()

    def process_formdata(self, valuelist: list[str]) -> None:
        self.data = None
        if valuelist and valuelist[0].strip():
            self.data = money.current().read(valuelist[0])

    def __call__(self, **attributes: Any) -> Any:
        return super().__call__(inputmode="decimal", **attributes)

    def _value(self) -> str:
        if self.raw_data:
            return str(self.raw_data[0])
        return "" if self.data is None else money.current().plain(self.data)
