"""Print the relations of a results folder that match, as CSV, best first. A name finds its synonyms and kinds too.

examples:
  jaxvrd search out/ --predicate hold --object cup
  jaxvrd search out/ --subject person --object animal --min-score 0.6
"""

from argparse import ArgumentParser, Namespace

from jaxvrd.core.console import drop_stdout
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.results.search import search
from jaxvrd.results.table import MIN_SCORE, Row


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what `jaxvrd detect -o` wrote")
    for role in ("subject", "predicate", "object"):
        parser.add_argument(f"--{role}", default="", metavar="NAME")
    parser.add_argument("--min-score", type=float, default=MIN_SCORE, metavar="X", help=f"(default: {MIN_SCORE})")


def run(options: Namespace) -> None:
    rows = search(options.folder, options.subject, options.predicate, options.object, options.min_score)
    try:
        print(to_csv(Row._fields, rows), end="", flush=True)
    except BrokenPipeError:  # whoever reads the rows, such as `head`, has had enough
        drop_stdout()
