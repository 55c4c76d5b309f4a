"""The operator's pages. They all lie under /operator, which only an operator's key opens."""

from horoball_console.operator import flags, keys, learning, marketers, money, overview, reviews
from horoball_wording import operating

BLUEPRINTS = tuple(pages.blueprint for pages in (overview, reviews, marketers, keys, flags, money, learning))

for blueprint in BLUEPRINTS:
    blueprint.context_processor(lambda: {"operating": operating, "counted": operating.counted})
