"""List settings, each with its value and its meaning.

examples:
  jaxvrd settings vrd_kg
  jaxvrd settings vidvrd_gcn --set model.name=linear
  jaxvrd settings detect
"""

from argparse import ArgumentParser, Namespace

import jaxvrd  # its names load on first use, so a method's settings are listed without loading any model
from jaxvrd.association.config import METHODS
from jaxvrd.core.settings import assignments, list_settings, override
from jaxvrd.report.tables import print_table
from jaxvrd.tracking.methods import DEFAULT_TRACKER, TRACKERS, FrameRate


def add_options(parser: ArgumentParser) -> None:
    methods = ", ".join([*METHODS.shipped, *TRACKERS.shipped])
    parser.add_argument("name", metavar="NAME", help=f"a config or a workdir; detect or track; or a method: {methods}")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting first")


def run(options: Namespace) -> None:
    name = DEFAULT_TRACKER if options.name == "track" else options.name
    values = assignments(options.set)
    if name == "detect":
        rows = list_settings(jaxvrd.RelationDetector(config=values).config)
    elif name in TRACKERS.shipped:
        rows = list_settings(FrameRate()) + list_settings(override(TRACKERS.build(name), values))
    elif name in METHODS.shipped:
        rows = list_settings(override(METHODS.build(name), values))
    else:
        rows = list_settings(jaxvrd.load_config(name, values))
    table = [[key, "auto" if value is None else str(value), meaning] for key, value, meaning in rows]
    print_table(["setting", "value", "meaning"], table, text_columns=3)
