"""Form fields for what people type in their own units."""

from typing import Any

from wtforms import Field
from wtforms.widgets import TextInput

from horoball_console.display import money


class MoneyField(Field):
    """Typed in the currency's own units. Its `data` is in minor units, or None if it was left empty."""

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
