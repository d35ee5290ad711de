"""Metrics, and the evaluation of search against a corpus's annotations."""

from signlookup.evaluation.probes import Probe
from signlookup.evaluation.report import Report
from signlookup.evaluation.run import evaluate

__all__ = ["Probe", "Report", "evaluate"]
