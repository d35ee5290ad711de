"""Metrics, and the evaluation of search against a corpus's annotations."""

from signlookup.evaluation.queries import EvalQuery
from signlookup.evaluation.report import Evaluation
from signlookup.evaluation.run import evaluate

__all__ = ["EvalQuery", "Evaluation", "evaluate"]
