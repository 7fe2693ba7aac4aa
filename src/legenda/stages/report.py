"""Write the page, its tables and its plots."""

from pathlib import Path

from legenda.params import Params
from legenda.report.build import report_study
from legenda.report.study import load_study


def run(params: Params) -> None:
    report_study(load_study(params), Path("reports"))
