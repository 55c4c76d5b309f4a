"""The operator's pages. They all lie under /operator, which only an operator's key opens."""

from horoball_console.operator import flags, marketers, money, overview, reviews

BLUEPRINTS = tuple(pages.blueprint for pages in (overview, reviews, marketers, flags, money))
