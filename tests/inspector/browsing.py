"""The inspector in a real browser, as its user and the network see it."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.helpers import scores_of

IN_A_BROWSER = [
    pytest.mark.xdist_group("inspector"),
    pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium on PATH"),
]
KEY = "test-key"
HOSTILE = "</script><img src=//elsewhere.invalid/x onerror=\"document.title='hacked'\">"
PATIENT = {
    "id": "bed-7",
    "history": [
        {"time": "2024-01-15", "codes": ["ICD9:410.71", "ICD9:401.9"]},
        {"time": "2024-04-02", "codes": ["ICD9:272.4"]},
        {"time": "2024-09-20", "codes": ["ICD9:428.0"], "attributes": {"age": 21}},
    ],
}
expect.set_options(timeout=30_000)


def shown(score):
    """Three places, or two digits of a small score."""
    digits = next((n for n in range(3, 6) if abs(score) >= 10 ** (1 - n)), 6)
    return f"{score:.{digits}f}".replace("-", "\u2212")


class Inspector:
    def __init__(self, page):
        self.page, self.sent = page, []
        self.summary, self.form = page.get_by_label("Prediction", exact=True), page.get_by_label("Request", exact=True)
        self.evidence, self.alert = page.get_by_label("Evidence", exact=True), page.get_by_role("alert")
        self.score = self.summary.locator(".score")
        page.on("request", lambda request: request.post_data and self.sent.append(request.post_data_json))

    def open(self, url, model=None, request=None):
        self.page.goto(url)
        self.page.get_by_label("API key").fill(KEY)
        self.page.keyboard.press("Enter")
        self.settled()
        if model:
            self.choose(model)
        if request:
            self.paste(request)
            self.settled()
        return self

    def settled(self):
        expect(self.page.locator(".summary.settled:not(.behind) .score").first).to_be_visible()

    def choose(self, model):
        self.page.locator("[data-key=model]").select_option(model)
        self.settled()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def paste(self, request):
        self.press("Edit as JSON")
        self.page.get_by_label("Request as JSON").fill(request if isinstance(request, str) else json.dumps(request))
        self.press("Edit in the form")

    def add_field(self, to, name):
        self.press(f"Add a field to {to}")
        self.press(name)

    def request(self):
        self.press("Edit as JSON")
        text = self.page.get_by_label("Request as JSON").input_value()
        self.press("Edit in the form")
        expect(self.page.get_by_label("Request as JSON")).to_have_count(0)
        return json.loads(text)

    def keyed(self, key):
        return self.page.locator(f"[data-key={json.dumps(key)}]")

    def field(self, pointer):
        return self.keyed(f"field {pointer}")

    def around(self, pointer):
        return self.keyed(f"around {pointer}")

    def box(self, pointer):
        return self.keyed(f"add {pointer}")

    def tick(self, pointer):
        return self.keyed(f"0 {pointer}")

    def unfold(self):
        while (folded := self.evidence.get_by_role("button", name="smaller ones", expanded=False)).count():
            folded.first.click()

    def expect_scores(self, response):
        """The predictions that have a rank are those of this response."""
        self.settled()
        ranked = self.page.locator(".predictions li:has(.rank:not(:empty)) .score")
        expect(ranked if len(response.predictions) > 1 else self.score).to_have_text(
            list(map(shown, scores_of(response).values()))
        )

    def expect_behind(self, words="earlier request"):
        expect(self.summary.locator(".status")).to_contain_text(f"The figures below are for the {words}")
        expect(self.page.locator(".below.behind")).to_have_count(1)
        expect(self.page.get_by_role("button", name="Save page")).to_be_disabled()

    def hold(self, path):
        """A slow network: calls wait in the list until the test lets them go."""
        held = []
        self.page.route(f"**{path}", lambda route: held.append(route))
        return held

    def until(self, condition):
        for _ in range(1500):
            if condition():
                return
            self.page.wait_for_timeout(20)
        raise AssertionError("It never came about.")
