"""The real service in a real browser, behind an API key."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import heedful
from heedful.explain.messages import Response
from heedful.tasks.clicks import sample as clicks
from heedful.tasks.diagnoses import sample as diagnoses
from heedful.tasks.ratings import sample as ratings
from heedful.tasks.recommendations import sample as recommendations
from tests.helpers import scores_of
from tests.service.servers import running

pytestmark = [
    pytest.mark.xdist_group("inspector"),
    pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium on PATH"),
]
KEY = "test-key"
HOSTILE = "</script><img src=//elsewhere.invalid/x onerror=\"document.title='hacked'\">"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspector")

    def hostile(tables):
        return tables | {"items": tables["items"].assign(title=tables["items"]["title"] + " " + HOSTILE)}

    for name, table in recommendations.with_pictures(hostile(recommendations.generate(80)), folder).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    patients, reviews = diagnoses.generate(150), hostile(ratings.generate(100))
    patients["outcomes"]["outcome"] = HOSTILE
    visits = patients["visits"]
    visits["age"], visits["ward"] = (
        visits["time"].str[-2:].astype(int),
        visits["time"].str[3].map({"3": HOSTILE}).fillna("west"),
    )
    reviews["reviews"]["text"] += " 😀 " + HOSTILE
    measured = diagnoses.with_measurements(patients)
    measured["measurements"] = measured["measurements"].replace("Heart rate", HOSTILE)
    trainings = {
        "transformer": (measured, {"labels": "outcomes"}),
        "gram": (patients, {"attributes": "age,ward"}),
        "dkn": (hostile(clicks.generate(30)), {"filters": 4}),
        "acf": (folder, {"image_model": "pixels"}),
        "dattn": (reviews, {}),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEEDFUL_HOME", str(folder / "home"))
        for model, (data, settings) in trainings.items():
            heedful.train(model, data, settings={"epochs": 2, "width": 8, **settings}, output=folder / model)
    return folder


@pytest.fixture(scope="module")
def service(bundles):
    with running(
        bundles,
        "serve",
        *(bundles / model for model in ("transformer", "gram", "dkn", "acf", "dattn")),
        HEEDFUL_API_KEY=KEY,
    ) as (client, _):
        yield str(client.base_url)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, service):
    """Fails the test if the page raises an error, runs a hostile title or asks another host for anything."""
    page, errors, foreign = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on(
        "request", lambda request: request.url.startswith((service, "file:", "data:")) or foreign.append(request.url)
    )
    page.route(lambda url: not url.startswith((service, "file:")), lambda route: route.abort())
    yield page
    assert (errors, foreign) == ([], [])
    assert page.title() != "hacked"
    assert page.locator("img[onerror]").count() == 0
    page.close()


def inspect(page, service, model):
    page.goto(service)
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator(".evidence")).to_be_visible()
    page.get_by_label("Model").select_option(model)
    expect(page.locator(".evidence")).to_be_visible()


def request_in(page):
    return json.loads(page.locator("#json").input_value())


def shown(response):
    return [f"{score:.3f}" for score in scores_of(response).values()]


@pytest.mark.parametrize(
    ("model", "view"),
    [
        ("transformer", ".entry .code"),
        ("gram", ".path .line"),
        ("dkn", ".heat td.number"),
        ("acf", ".picture img"),
        ("dattn", "mark"),
    ],
)
def test_each_view_and_its_what_if_by_keyboard_at_phone_width(page, service, bundles, model, view):
    page.set_viewport_size({"width": 375, "height": 700})
    inspect(page, service, model)
    predictor, request = heedful.load(bundles / model), request_in(page)
    before = predictor.predict(request)
    expect(page.locator(".score")).to_have_text(shown(before))
    expect(page.locator(f"{view}:visible").first).to_be_visible()
    for reason in before.predictions[0].reasons:
        expect(page.get_by_label("Reasons")).to_contain_text(reason.text)
    expect(page.locator("#notes")).to_contain_text("chance")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    if model != "gram":
        expect(page.locator(".predictions")).to_contain_text(HOSTILE)

    box = page.locator(".evidence input[type=checkbox]").first
    pointer = box.get_attribute("data-key")
    box.focus()
    page.keyboard.press("Space")
    expect(page.locator(".change")).to_have_count(len(before.predictions))
    after = predictor.predict({**request, "without": [pointer], "candidates": list(scores_of(before))})
    expect(page.locator(".score")).to_have_text(shown(after))
    page.keyboard.press("Space")
    expect(page.locator(".change")).to_have_count(0)
    expect(page.locator(".score")).to_have_text(shown(before))


def test_a_request_is_built_by_searching_names(page, service):
    inspect(page, service, "gram")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("fieldset")).to_have_count(0)
    page.get_by_role("button", name="Add a visit").click()
    page.get_by_label("Add a code by name").fill("congestive heart failure, unspec")
    expect(page.locator(".found button").first).to_contain_text("ICD9:428.0")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.keyboard.type("nonsense")
    page.keyboard.press("Enter")
    expect(page.locator(".chip")).to_have_count(2)
    page.get_by_role("spinbutton").fill("21")
    page.locator("fieldset select").select_option("west")
    page.get_by_role("button", name="Predict").click()
    expect(page.locator(".code > .line")).to_contain_text(
        ["Congestive heart failure, unspecified", "age: 21", "ward: west"]
    )
    expect(page.locator(".ignored")).to_contain_text("nonsense (/history/0/codes/1): not a known")
    page.locator(".predictions button").nth(2).click()
    expect(page.locator(".evidence h2")).to_contain_text(page.locator(".predictions button span").nth(4).inner_text())


def test_pasted_json_is_scored_and_a_refusal_is_shown(page, service):
    inspect(page, service, "dattn")
    page.get_by_role("button", name="Edit as JSON").click()
    request = {"history": [{"item_id": "x", "rating": 4, "text": "😀😀 for travel"}], "candidates": ["gear-1"]}
    page.get_by_label("Request as JSON").fill(json.dumps(request))
    page.get_by_role("button", name="Predict").click()
    expect(page.locator("blockquote").first).to_have_text("😀😀 for travel")
    local = page.locator("mark").first.get_attribute("title")
    page.get_by_label("Global attention").check()
    expect(page.locator("mark").first).not_to_have_attribute("title", local)
    page.get_by_label("Request as JSON").fill('{"history": []}')
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_have_text("/candidates: Field required.")


def test_a_wrong_key_shows_no_model(page, service):
    page.goto(service)
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key was refused.")
    expect(page.get_by_label("Model")).to_be_hidden()


def test_a_saved_page_and_a_notebook_show_the_same_view_with_no_service(page, bundles, tmp_path):
    response = heedful.load(bundles / "acf").predict(recommendations.REQUEST)
    for name, text in (("saved", response.page()), ("notebook", response._repr_html_())):
        (tmp_path / f"{name}.html").write_text(text, encoding="utf-8")
        page.goto((tmp_path / f"{name}.html").as_uri())
        view = page if name == "saved" else page.frame_locator("iframe")
        expect(view.locator(".score")).to_have_text(shown(response))
        expect(view.locator(".evidence h2")).to_contain_text(HOSTILE)
        assert view.locator(".picture img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0


def test_a_report_keeps_a_hostile_name_as_text(page, bundles):
    page.goto((bundles / "transformer" / "report.html").as_uri())
    expect(page.get_by_role("heading", name=HOSTILE)).to_be_visible()


def test_a_page_shows_evidence_of_any_kind_and_that_of_each_written_word(page, tmp_path):
    def evidence(effect):
        return [{"kind": "channel", "input": "/series/a", "name": HOSTILE, "attention": 1.0, "effect": effect}]

    token = {"text": "rises", "span": (0, 5), "score": -0.5, "evidence": evidence(0.25)}
    prediction = {"label": "rises", "name": None, "score": -0.75, "evidence": evidence(0.5), "tokens": [token]}
    response = Response(id=None, model={"name": "any", "version": 1}, predictions=[prediction], ignored=[])
    (tmp_path / "page.html").write_text(response.page(), encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator(".effect:visible")).to_have_text(["+0.500"])
    page.get_by_text("rises: -0.500").click()
    expect(page.locator(".effect:visible")).to_have_text(["+0.500", "+0.250"])
