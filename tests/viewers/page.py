"""waybill's own flame graph page, worked as a user would."""

from viewers.browser import errors, visit
from viewers.common import export, metric_named

SETTLE = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
# Where the widest box of a name is, or the one under the box of another name.
FIND_BOX = """
    const [name, caller] = arguments;
    const { rows, view } = waybill.graph;
    const [box] = rows.flat()
        .filter(({ node }) => node.func.name === name)
        .filter(({ node }) => !caller || node.parent.func.name === caller)
        .sort((a, b) => b.width - a.width);
    const { left, top } = view.getBoundingClientRect();
    const y = (box.node.row + 0.5) * 20 - view.scrollTop;
    const pixel = waybill.graph.canvas.getContext('2d').getImageData(box.x + 2, y - 7, 1, 1).data;
    return { x: left + box.x + box.width / 2, y: top + y, width: box.width, color: [...pixel] };
"""
ALL_STACKS = """
    const { tree } = waybill.graph;
    const stacks = (node, path) => [[path, tree.selfOf(node)?.weight], ...tree.childrenOf(node)
        .flatMap(child => stacks(child, [...path, child.func.name]))];
    return stacks(tree.root, []).filter(([, weight]) => weight);
"""


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        visit(browser, path.as_uri())
        self.settle()

    def settle(self):
        self.browser.execute_async_script(SETTLE)
        assert errors(self.browser) == []

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(found => found.textContent)",
            selector)

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def view(self, name):
        self.click(f"label:has([value={name}])")

    def choices(self, picker):
        return [text.rsplit(" · ", 1)[0] for text in self.texts(f"[name={picker}] option")]

    def pick(self, picker, choice):
        self.click(f"[name={picker}] option:nth-child({self.choices(picker).index(choice) + 1})")

    def type(self, keys, into="body"):
        self.find(into).send_keys(keys)
        self.settle()

    def search(self, text):
        self.find("[name=search]").clear()
        self.type(text, into="[name=search]")
        return self.text("#matched")

    def rows(self):
        """The names in each row of the graph."""
        return self.browser.execute_script(
            "return waybill.graph.rows.map(row => row.map(box => box.node.func.name))")

    def box(self, name, caller=None):
        return self.browser.execute_script(FIND_BOX, name, caller)

    def mouse(self, name, caller, *actions):
        box = self.box(name, caller)
        for action in actions:
            self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {
                "type": action, "x": box["x"], "y": box["y"], "clickCount": 1,
                "button": "none" if action == "mouseMoved" else "left"})
        self.settle()

    def hover(self, name, caller=None):
        """The tooltip's facts."""
        self.mouse(name, caller, "mouseMoved")
        assert self.texts("#tooltip:not([hidden]) h2") == [name]
        return dict(zip(self.texts("#tooltip dt"), self.texts("#tooltip dd")))

    def zoom(self, name):
        self.mouse(name, None, "mouseMoved", "mousePressed", "mouseReleased")

    def table(self):
        cells, heads = self.texts("#table td"), self.texts("#table th")
        return [dict(zip(heads, cells[at:])) for at in range(0, len(cells), len(heads))]

    def stacks(self):
        """Without the thread's name."""
        found = {}
        for (_, *stack), weight in self.browser.execute_script(ALL_STACKS):
            found[tuple(stack)] = found.get(tuple(stack), 0) + weight
        return found


def profile(trace, folder, browser):
    page = Page(browser, export(trace, folder / "flame.html"))
    metrics = {}
    for index, title in enumerate(page.choices("metric")):
        if index:
            page.pick("metric", title)
        metrics[metric_named(title)] = page.stacks()
    return metrics
