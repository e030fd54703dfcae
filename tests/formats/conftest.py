import logging

import pytest

from jaxvrd.core.console import log


@pytest.fixture
def said(caplog, monkeypatch):
    """What the readers log, as `said.text`."""
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    with caplog.at_level(logging.INFO, log.name):
        yield caplog
