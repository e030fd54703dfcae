from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd import hosts
from jaxvrd.cli.options import add_data, add_hosts, add_set
from jaxvrd.console import log
from jaxvrd.report.tables import print_metrics
from jaxvrd.settings import assignments
from jaxvrd.tasks.config_files import load_config
from jaxvrd.tasks.runs import train


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--config", required=True, metavar="FILE", help="a config file, or a shipped config's name")
    add_data(parser)
    parser.add_argument("--workdir", metavar="DIR", help="where the run is kept (default: runs/CONFIG-seedN)")
    add_set(parser)
    add_hosts(parser)


def run(options: Namespace) -> None:
    config, name = load_config(options.config, assignments(options.set)), Path(options.config).stem
    workdir = options.workdir or f"runs/{name}-seed{config.seed}"
    evaluation = train(config, options.data, workdir)
    if evaluation and hosts.is_leader():
        print_metrics({name: evaluation.metrics, **evaluation.baselines}, evaluation.protocol)
    log.info(f"The run is in {workdir}")
