"""The marks on the page's front."""

from playwright.sync_api import expect

from tests.views.test_front import trade_off

PLACE = """(plot, name) => {
  const { x, y, customdata } = plot.data.find((trace) => trace.name === name);
  const { xaxis, yaxis } = plot._fullLayout;
  return [xaxis._offset + xaxis.d2p(x[0]), yaxis._offset + yaxis.d2p(y[0]), customdata[0]];
}"""


def test_a_click_on_a_mark_loads_its_trial_and_a_typed_bound_is_drawn(page, shown):
    ours = shown(trade_off(150))
    plot = ours("#front .plot")
    for name in ("Compromise", "Recommended for score"):
        plot.evaluate("node => node.scrollIntoView({ block: 'center' })")
        x, y, number = plot.evaluate(PLACE, name)
        box = plot.bounding_box()
        page.mouse.move(box["x"] + x, box["y"] + y)
        expect(ours("#front .hovertext")).to_contain_text(f"Trial {number}{name}")
        page.mouse.click(box["x"] + x, box["y"] + y)
        expect(ours("#start")).to_have_value(str(number))
        ours.settle()

    field = ours.control("score at least")
    field.fill("-0.3")
    field.press("Enter")
    expect(ours("#front .legend")).to_contain_text("score ≥ -0.3")
    expect(ours("#front .legend")).not_to_contain_text("Compromise")
