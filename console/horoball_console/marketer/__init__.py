"""The marketer's pages."""

from flask import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = ()
