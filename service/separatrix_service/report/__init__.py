"""The HTML pages. Jinja and matplotlib load when a page is first asked for, to keep start quick."""

lazy from separatrix_service.report.contents import render_report
lazy from separatrix_service.report.evaluation import render_evaluation

__all__ = ["render_evaluation", "render_report"]
