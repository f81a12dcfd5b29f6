"""The HTML pages. Jinja and matplotlib load when a page is first asked for, to keep start quick."""

from typing import Any

__all__ = ["render_evaluation", "render_index", "render_report"]


def render_report(card: dict[str, Any], analysis: dict[str, Any] | None) -> str:
    """One self-contained page. A published score has no analysis."""
    from separatrix_service.report.page import render

    if analysis is None:
        from separatrix_service.report.features import download
        from separatrix_service.report.model_tables import published

        return render("published.html", card=card, tables=[*published(card), *download(card, None)])

    from separatrix_service.report.contents import contents

    return render("report.html", card=card, analysis=analysis, **contents(card, analysis))


def render_evaluation(
    card: dict[str, Any], evaluation: dict[str, Any], decision: dict[str, Any]
) -> str:
    """The page of external validation, under the decision options that were in force."""
    from separatrix_service.report.evaluation import contents
    from separatrix_service.report.page import render

    return render("evaluation.html", card=card, **contents(evaluation, decision))


def render_index(cards: list[dict[str, Any]], total: int, offset: int, limit: int) -> str:
    """One page of the list of models."""
    from separatrix_service.report.page import render

    return render("index.html", cards=cards, total=total, offset=offset, limit=limit)
