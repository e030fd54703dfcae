"""Print the relations of a results folder that match, as CSV, best first. A name finds its synonyms and kinds too.

examples:
  jaxvrd search out/ --predicate hold --object cup
  jaxvrd search out/ --subject person --object animal --min-score 0.6
  jaxvrd search out/ --predicate wear --object helmet --absent --summary
"""

from argparse import ArgumentParser, Namespace

from jaxvrd.core.console import drop_stdout
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.results.search import search, search_summary
from jaxvrd.results.table import MIN_SCORE, Row, Total


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what `jaxvrd detect -o` or `jaxvrd watch -o` wrote")
    for role in ("subject", "predicate", "object"):
        parser.add_argument(f"--{role}", default="", metavar="NAME")
    parser.add_argument("--min-score", type=float, default=MIN_SCORE, metavar="X", help=f"(default: {MIN_SCORE})")
    parser.add_argument(
        "--absent", action="store_true", help="print the subjects, people by default, that are not in the relation"
    )
    parser.add_argument(
        "--summary", action="store_true", help="print, for each file and triplet, how many subjects and seconds"
    )


def run(options: Namespace) -> None:
    question = options.folder, options.subject, options.predicate, options.object, options.min_score
    if options.summary:
        table = to_csv(Total._fields, search_summary(*question, absent=options.absent))
    else:
        table = to_csv(Row._fields, search(*question, absent=options.absent))
    try:
        print(table, end="", flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        drop_stdout()
