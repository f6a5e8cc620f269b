"""Every view, on the real models and on a task that the page has never heard of."""

import base64
import io
import math
import re
from typing import Annotated

import pytest
from PIL import Image
from playwright.sync_api import expect
from pydantic import Field

from heedful.explain.messages import Request
from heedful.explain.schema import request_schema
from heedful.tasks.recommendations import sample as recommendations
from tests.helpers import nearly
from tests.inspector.browsing import HOSTILE, IN_A_BROWSER, PATIENT, shown

pytestmark = IN_A_BROWSER
LOW_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((own) => ((own / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, own, n) => sum + own * [0.2126, 0.7152, 0.0722][n], 0.05);
  const ground = (element) => (/^rgb\\(/.test(getComputedStyle(element).backgroundColor)
    ? getComputedStyle(element).backgroundColor : ground(element.parentElement));
  return [...document.querySelectorAll("#page *")]
    .filter((own) => own.checkVisibility() && [...own.childNodes].some((child) => child.data?.trim()))
    .filter((own) => Math.abs(Math.log(light(getComputedStyle(own).color) / light(ground(own)))) < Math.log(4.5))
    .map((own) => own.outerHTML);
}"""


@pytest.mark.parametrize(
    ("served", "model", "view", "scheme"),
    [
        ("transformer", "transformer", ".node.parent .node", "light"),
        ("risk", "gram", ".weights summary", "dark"),
        ("dkn", "dkn", ".across", "light"),
        ("acf", "acf", ".picture img", "dark"),
        ("dattn", "dattn", "mark", "dark"),
    ],
)
def test_each_view_and_an_untick_by_keyboard_at_phone_width(ui, url, predictors, served, model, view, scheme):
    page, request = ui.page, predictors[model].scorer.example()
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme=scheme)
    ui.open(url, served)
    for section in page.locator("[data-key=predictions], [data-key=request]").all():
        section.click()
    ui.expect_scores(before := predictors[model].predict(request))
    expect(ui.evidence.locator(f"{view}:visible").first).to_be_visible()
    expect(ui.summary.locator(".text")).to_have_text([reason.text for reason in before.predictions[0].reasons])
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate(LOW_CONTRAST) == []
    if model != "gram":
        expect(ui.summary.locator("h2")).to_contain_text(HOSTILE)

    box = ui.evidence.get_by_role("checkbox").last
    pointer = box.get_attribute("data-key").removeprefix("0 ")
    box.focus()
    page.keyboard.press("Space")
    expect(ui.summary.locator(".change")).to_be_in_viewport()
    expect(ui.tick(pointer)).to_be_focused()
    ui.expect_scores(predictors[model].predict({**request, "without": [pointer]}))
    assert not re.search(r"[-+\u2212]0\.0+\b", page.inner_text("body"))
    page.keyboard.press("Space")
    expect(page.locator(".change")).to_have_count(0)
    ui.expect_scores(before)


def test_evidence_is_sorted_by_effect_or_time_and_the_small_is_folded(ui, url, predictors):
    history = [{"time": f"20{year:02d}-01-01", "codes": ["428.0" if year == 9 else "401.9"]} for year in range(1, 21)]
    visits = predictors["gram"].predict({"history": history}).predictions[0].evidence
    names = ui.open(url, request={"history": history}).evidence.locator(".top > .line label")
    largest = max(visits, key=lambda visit: max(abs(node.effect) for node in (visit, *visit.parts)))
    expect(names.first).to_have_text(f"Visit {largest.name}")
    assert names.count() <= 12
    ui.unfold()
    ui.press("Time")
    expect(names).to_have_text([f"Visit {visit.name}" for visit in visits])


def test_the_card_leads_to_the_report_and_the_mean_effects(ui, url, service):
    card, (described, *_) = (
        ui.open(url).page.get_by_label("Quality of risk"),
        service.get("/v1/models").json()["models"],
    )
    expect(card).to_contain_text(f"Recall in the top 10 is {described['metrics']['recall_at_10']:.3f}")
    ui.press("Mean effects")
    expect(ui.page.get_by_role("dialog")).to_contain_text(described["mean_effects"][0]["inputs"][0]["name"])
    ui.page.keyboard.press("Escape")
    expect(card.get_by_role("button", name="Mean effects")).to_be_focused()
    ui.choose("transformer")
    ui.press("Report")
    expect(ui.page.frame_locator("dialog iframe").get_by_role("heading", name=HOSTILE).last).to_be_visible()


def test_a_notebook_shows_pictures_with_no_service(page, predictors, tmp_path):
    response = predictors["acf"].predict(recommendations.REQUEST)
    (tmp_path / "notebook.html").write_text(response._repr_html_(), encoding="utf-8")
    page.goto((tmp_path / "notebook.html").as_uri())
    view = page.frame_locator("iframe")
    expect(view.locator(".summary .score")).to_have_text(shown(response.predictions[0].score))
    assert view.locator(".picture img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0


def test_a_saved_page_keeps_the_request_as_it_was_scored(predictors):
    request = {"id": "first", "history": [dict(visit) for visit in PATIENT["history"]]}
    response = predictors["gram"].predict(request)
    request["history"][0]["codes"] = ["changed-later"]
    assert "changed-later" not in response.page()
    assert response == type(response).model_validate_json(response.model_dump_json())


class NewRequest(Request):
    note: str = Field(max_length=10_000)
    scan: Annotated[str, Field(json_schema_extra={"contentMediaType": "image/*"})] | None = None
    series: dict[str, list[float]] | None = None
    candidates: list[str] | None = None


def new_response(request):
    def node(kind, input_, name, effect, **fields):
        return {"kind": kind, "input": input_, "name": name, "attention": 0.5, "effect": effect, **fields}

    def evidence(effect):
        word = node("word", "/note#2-7", "Fever", effect, span=[2, 7])
        return [
            node("sentence", "/note#0-8", "😀 Fever.", effect, span=[0, 8], parts=[word]),
            node("channel", "/series/pulse", "pulse", -1e-9),
            node("omen", "/omens/0", HOSTILE, 0.125),
            *[node("region", "/scan#0", "top left", 0.1, box=[0, 0, 0.5, 0.5])] * ("scan" in request),
        ]

    token = {"text": "rises", "span": [0, 5], "score": -0.5, "evidence": evidence(0.25)}
    prediction = {"label": "rises", "name": None, "score": -0.75, "evidence": evidence(0.5), "tokens": [token]}
    model = {"name": "new", "version": None}
    return {"id": None, "model": model, "predictions": [prediction], "delay": {"median": 3}, "ignored": []}


def test_a_new_task_needs_no_javascript(ui, url, service):
    example = {"note": "😀 Fever. No cough.", "series": {"pulse": [60, 90, 75]}}
    described = service.get("/v1/models").json()["models"][0] | {"name": "new", "served_as": "new", "version": None}
    described |= {"task": "new", "endpoint": "/v1/new", "example": example, "schema": request_schema(NewRequest, {})}
    page = ui.page
    page.route("**/v1/models", lambda route: route.fulfill(json={"models": [described]}))
    page.route("**/v1/new", lambda route: route.fulfill(json=new_response(route.request.post_data_json)))
    page.goto(url)
    expect(ui.evidence.locator("blockquote")).to_have_text(example["note"])
    expect(ui.evidence.locator("blockquote mark mark")).to_have_text("Fever")
    expect(ui.evidence.get_by_role("img", name="3 values from 60 to 90")).to_be_visible()
    expect(ui.evidence.locator(".kind", has_text="Omens")).to_contain_text(HOSTILE)
    expect(ui.summary).to_contain_text("Delay: median 3")
    expect(ui.evidence.locator(".heat td.number")).to_have_text(["+0.250", "0.000", "+0.125"])
    expect(ui.evidence.locator(".meter.effect")).to_have_text(["+0.500", "0.000", "+0.125"])
    page.get_by_role("button", name="rises").hover()
    expect(ui.evidence.locator(".meter.effect")).to_have_text(["+0.250", "0.000", "+0.125"])

    ui.field("/series/pulse").fill("60, 90,, 75 80")
    ui.field("/series/pulse").blur()
    expect(ui.evidence.get_by_role("img", name="4 values")).to_be_visible()
    Image.new("RGB", (8, 8), "red").save(jpeg := io.BytesIO(), "JPEG")
    ui.add_field("the request", "Scan")
    ui.field("/scan").set_input_files({"name": "scan.jpg", "mimeType": "image/jpeg", "buffer": jpeg.getvalue()})
    assert ui.evidence.locator(".picture img").last.evaluate("own => own.decode().then(() => own.naturalWidth)") == 8
    scan = base64.b64encode(jpeg.getvalue()).decode()
    assert ui.sent[-1] == example | {"model": "new", "series": {"pulse": [60, 90, None, 75, 80]}, "scan": scan}


def test_a_long_text_is_scrolled_to_the_sentence_that_decided(page, trained, tmp_path):
    text = "Lives with family.\n" * 100 + "Pt. c/o dysuria.\n" + "Eats well.\n" * 100
    (tmp_path / "page.html").write_text(trained("han").predictor.predict({"text": text}).page(), encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("blockquote > mark", has_text="dysuria")).to_be_in_viewport()


@pytest.mark.parametrize(
    "times", [["2024-07-01T00:00", "2024-07-01T01:00", "2024-07-01T10:00"], [17e8, 17e8 + 1, 17e8 + 10]]
)
def test_events_stand_on_a_time_axis(page, trained, times, tmp_path):
    history = [{"user_id": f"user-{n}", "time": time} for n, time in enumerate(times)][::-1]
    response = trained("cyan").predictor.predict({"history": history})
    (tmp_path / "page.html").write_text(response.page(), encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri())

    def shares(side):
        return page.locator(".bars span").evaluate_all(f"bars => bars.map(bar => parseFloat(bar.style.{side}) / 100)")

    attention = [node.attention for node in response.predictions[0].evidence]
    assert (shares("left"), shares("height")) == nearly(([0.0, 0.1, 1.0], [own / max(attention) for own in attention]))
    page.get_by_role("button", name="Compressed").click()
    assert shares("left")[1] == pytest.approx(math.log(2) / math.log(20), abs=1e-3)


def test_a_large_photograph_is_shrunk_and_attention_is_drawn_over_it(ui, url, service, trained):
    predictor, page = trained("coattention").predictor, ui.page
    described = service.get("/v1/models").json()["models"][0] | {"name": "vqa", "served_as": "vqa", "version": None}
    schema = request_schema(predictor.scorer.request_type, predictor.scorer.task.field_schemas())
    described |= {
        "task": "questions",
        "endpoint": "/v1/questions",
        "example": predictor.scorer.example(),
        "schema": schema,
    }

    def answer(route):
        response = predictor.predict(route.request.post_data_json | {"model": None}).model_dump()
        route.fulfill(json=response | {"model": {"name": "vqa", "version": None}})

    page.route("**/v1/models", lambda route: route.fulfill(json={"models": [described]}))
    page.route("**/v1/questions", answer)
    page.goto(url)
    ui.settled()
    Image.effect_noise((2_400, 1_800), 60).save(png := io.BytesIO(), "PNG")
    ui.field("/image").set_input_files({"name": "scan.png", "mimeType": "image/png", "buffer": png.getvalue()})
    expect(ui.evidence.locator(".picture img").last).to_have_js_property("naturalWidth", 448)
    expect(ui.evidence.locator(".region[title]")).to_have_count(12)
    expect(ui.evidence.locator("blockquote")).to_have_text(ui.sent[-1]["question"])
    expect(ui.summary).to_contain_text("Image: a picture")


def test_a_series_lights_up_for_the_word_under_the_pointer(page, trained, tmp_path):
    response = trained("logwriter").predictor.predict({"series": {"pressure": [101, 97, 103, 99, 100, 98, 134, 100]}})
    (tmp_path / "page.html").write_text(response.page(), encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    tokens = response.predictions[0].tokens
    expect(page.locator(".heat td.number")).to_have_count(8 * len(tokens))
    for token in tokens[:2]:
        page.get_by_role("button", name=token.text, exact=True).hover()
        weights = [value.attention for value in token.evidence[0].parts]
        expect(page.locator(".tokens [aria-pressed=true]")).to_have_text(token.text)
        lit = page.locator(".chart rect").evaluate_all("all => all.map(own => Number(getComputedStyle(own).opacity))")
        assert lit == pytest.approx([own / max(weights) for own in weights], abs=1e-4)
