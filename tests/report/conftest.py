import html.parser

import pytest


class Page(html.parser.HTMLParser):
    """What a browser would find in a file: its text, its elements and its scripts."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.scripts, self._texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self._texts).split())
        self.images = [attributes for tag, attributes in self.elements if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        {"script": self.scripts, "style": []}.get(self.cdata_elem, self._texts).append(data)


@pytest.fixture(scope="session")
def read_page():
    """Also checks that the page is self-contained, and that no text became markup."""

    def read(path):
        page = Page(path)
        for tag, attributes in page.elements:
            assert tag != "marquee"
            assert not [name for name in attributes if name.startswith("on") or name == "href"]
            assert attributes.get("src", "data:").startswith("data:")
        return page

    return read


@pytest.fixture(scope="session")
def hostile():
    """A name that would break out of HTML, a script, a template and matplotlib's formulas."""
    return r"""</script><marquee onstart="x()">'{{ 7*7 }} $\nope{$ & 溶解度"""
