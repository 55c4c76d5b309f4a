"""The marketer's pages."""

from horoball_console.marketer import audiences, builder, campaigns, editor, guide, invoices, launch

BLUEPRINTS = tuple(
    module.blueprint for module in (audiences, builder, campaigns, editor, guide, invoices, launch)
)
