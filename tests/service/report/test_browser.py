from tests.service.report.pages import MODELS, awkward, report_of

MEASURE = """() => {
  const plots = [...document.querySelectorAll("svg")], faults = [];
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
  for (const plot of plots) {
    const edge = plot.getBoundingClientRect(), seen = [];
    for (const text of plot.querySelectorAll("text")) {
      const a = text.getBoundingClientRect(), words = text.textContent;
      if (Math.max(edge.left - a.left, a.right - edge.right, edge.top - a.top,
                   a.bottom - edge.bottom) > 1) faults.push(`${words} is cut off`);
      for (const b of seen)
        if (Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 1)
          faults.push(`${words} overlaps other text`);
      seen.push(a);
    }
  }
  return [plots.length, faults];
}"""


def test_no_text_overlaps_or_overflows_on_a_desk_or_a_phone(browser):
    models = {kind: MODELS[kind]() for kind in ("lda", "two classes", "40 classes", "wide")}
    page = browser.new_page()
    for kind, model in (models | {"names": awkward()}).items():
        page.set_content(report_of(model))
        for width in (360, 1100):
            page.set_viewport_size({"width": width, "height": 800})
            plots, faults = page.evaluate(MEASURE)
            assert plots >= 5
            assert not faults, f"{kind} at {width}"
