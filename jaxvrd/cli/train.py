"""Train a model from a config, then evaluate it. Run again, it resumes.

examples:
  jaxvrd train --config demo
  jaxvrd train --config vrd_kg --data my-data --set holdout=true eval_every=500 schedule=cosine
  jaxvrd train --set dataset=label_studio init=ready --data export.json --workdir runs/mine
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_data, add_hosts, add_set
from jaxvrd.core import hosts
from jaxvrd.core.console import log
from jaxvrd.core.settings import assignments
from jaxvrd.report.tables import print_metrics
from jaxvrd.tasks.config_files import is_workdir, load_config
from jaxvrd.tasks.runs import train


def add_options(parser: ArgumentParser) -> None:
    meaning = "a config file, a shipped config's name, or a workdir to go on with (default: retrain)"
    parser.add_argument("--config", default="retrain", metavar="FILE", help=meaning)
    add_data(parser)
    parser.add_argument("--workdir", metavar="DIR", help="where the run is kept (default: runs/CONFIG-seedN)")
    add_set(parser, "CONFIG")
    add_hosts(parser)


def run(options: Namespace) -> None:
    config = load_config(options.config, assignments(options.set))
    name = Path(options.config).stem
    workdir = options.workdir
    if not workdir:
        workdir = options.config if is_workdir(options.config) else f"runs/{name}-seed{config.seed}"
    evaluation = train(config, options.data, workdir).evaluation
    if evaluation and hosts.is_leader():
        print_metrics({name: evaluation.metrics, **evaluation.baselines}, evaluation.protocol)
    log.info(f"The run is in {workdir}")
