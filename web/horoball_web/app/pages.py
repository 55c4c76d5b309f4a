"""The files of a built app that depend on its brand: the page, its colours, its manifest and its icons."""

import html
import json
from pathlib import Path
from string import Template

from horoball import limits
from horoball.currencies import usual_decimals
from horoball.money import MINOR_UNITS, MoneyFormat
from horoball_web.app.brand import Brand, read_brand
from horoball_web.app.icons import write_icons
from horoball_web.app.palette import DARK, LIGHT, Theme, palette


def write_pages(
    out: Path,
    *,
    brand: Path | None,
    policy: str,
    history_days: int = limits.MAX_PURCHASE_DAYS,
    money: MoneyFormat = MINOR_UNITS,
) -> None:
    """Write the app's page, colours, manifest and icons into a folder, from a brand file or else Horoball's brand.

    The content security policy goes into the page, so that it holds on a host that sends no headers.
    """
    stated = read_brand(brand) if brand else Brand()
    icons = write_icons(out, stated)
    manifest = {
        "name": stated.name,
        "short_name": stated.name,
        "start_url": ".",
        "scope": ".",
        "display": "standalone",
        "background_color": LIGHT.page,
        "theme_color": LIGHT.page,
        "icons": icons,
    }
    (out / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    light = _variables(stated.colour, LIGHT)
    dark = _variables(stated.colour, DARK)
    (out / "brand.css").write_text(f"{light}\n@media (prefers-color-scheme: dark) {{ {dark} }}\n")
    (out / "index.html").write_text(
        _page(stated, icons[0]["src"], policy, history_days, money), encoding="utf-8"
    )


def _variables(colour: str, theme: Theme) -> str:
    declarations = " ".join(f"--{name}: {value};" for name, value in palette(colour, theme).items())
    return f":root {{ {declarations} }}"


def _page(brand: Brand, icon: str, policy: str, history_days: int, money: MoneyFormat) -> str:
    for_screens = {
        "name": brand.name,
        "icon": icon,
        "currency": brand.currency,
        "decimals": money.decimals if money.code == brand.currency else usual_decimals(brand.currency),
        "noticeUrl": brand.notice_url,
        "noticeVersion": brand.notice_version,
        "historyDays": history_days,
    }
    values = {
        "policy": policy,
        "name": brand.name,
        "icon": icon,
        "light": LIGHT.page,
        "dark": DARK.page,
        "brand": json.dumps(for_screens),
    }
    template = Template(Path(__file__).with_name("index.html").read_text())
    return template.substitute({name: html.escape(value) for name, value in values.items()})
