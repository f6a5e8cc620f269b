"""What is shown is what was scored."""

import json

import pytest
from playwright.sync_api import expect

from heedful.pipelines.registry.store import Store
from tests.helpers import scores_of
from tests.inspector.browsing import IN_A_BROWSER, KEY, PATIENT, shown
from tests.service.servers import eventually

pytestmark = IN_A_BROWSER
FIRST, SECOND = "/history/0/codes/0", "/history/2/codes/0"


def test_scores_are_marked_after_an_edit_or_a_json_error_and_gone_after_clear(ui, url, predictors):
    ui.open(url, request=PATIENT).expect_scores(predictors["gram"].predict(PATIENT))
    ui.field("/history/2/attributes/age").fill("3")
    ui.expect_behind()
    expect(ui.tick(FIRST)).to_be_disabled()
    ui.page.keyboard.press("Enter")
    ui.expect_scores(predictors["gram"].predict(json.dumps(PATIENT).replace('"age": 21', '"age": 3')))
    ui.paste('{"history": [')
    expect(ui.alert).to_contain_text("This is not JSON")
    ui.expect_behind()
    ui.press("Clear")
    expect(ui.page.locator(".score")).to_have_count(0)
    expect(ui.page.get_by_label("Request as JSON")).to_have_value('{\n  "history": []\n}')


def test_the_form_counts_again_after_json_that_failed(ui, url, predictors):
    ui.open(url).paste("[1]")
    expect(ui.alert).to_contain_text("A request is a JSON object")
    ui.page.get_by_label("Request as JSON").fill('{"history": 7}')
    ui.press("Edit in the form")
    expect(ui.around("/history").locator(".error")).to_contain_text("valid array")
    ui.field("/history").fill('[{"codes": ["486"]}]')
    ui.box("/history/0/codes").fill("428.0")
    ui.press("Predict")
    expect(ui.form.locator(".chip:not(.waiting)")).to_have_count(2)
    ui.expect_scores(predictors["gram"].predict({"history": [{"codes": ["486", "428.0"]}]}))


def test_a_promotion_while_the_page_is_open_scores_everything_again(ui, url, predictors, service, bundles, monkeypatch):
    def promote(version):
        Store().promote("risk", version)
        eventually(lambda: service.get("/v1/models").json()["models"][0]["version"] == version)

    monkeypatch.setenv("HEEDFUL_HOME", str(bundles / "home"))
    ui.open(url, request=PATIENT).unfold()
    ui.tick(FIRST).uncheck()
    expect(ui.summary.locator(".change")).to_be_visible()
    label = predictors["gram"].predict(PATIENT).predictions[0].label
    try:
        promote(2)
        ui.press("Restore all")  # which the page has had an answer to
        expect(ui.summary).to_contain_text("risk is now version 2")
        ui.unfold()
        ui.tick(SECOND).uncheck()
        expect(ui.summary.locator(".change")).to_be_visible()
    finally:
        promote(1)
    now, before = (
        scores_of(predictors["dipole"].predict(PATIENT | {"without": without, "k": 100})) for without in ([SECOND], [])
    )
    chosen = ui.summary.locator("h2 .id").inner_text()
    assert chosen == label or label not in list(before)[:10]
    expect(ui.score).to_have_text(shown(now[chosen]))
    expect(ui.summary.locator(".change")).to_contain_text(f"from {shown(before[chosen])}")
    expect(ui.summary.locator(".version")).to_have_text("risk, version 2")
    expect(ui.page.get_by_label("Quality of risk")).to_contain_text("risk, version 2")


def test_all_that_is_pasted_is_scored_and_shown(ui, url, predictors):
    recent = [{"time": "2024-10-01", "codes": ["4280"], "attributes": {"AGE": 17, "Ward": "WEST", "shoe": 9}}]
    request = PATIENT | {"recent": recent, "without": [FIRST], "k": 4}
    ui.open(url, request=request | {"model": "risk/2"}).expect_scores(predictors["dipole"].predict(request))
    expect(ui.page.locator("[data-key=model]")).to_have_value("risk/2")
    expect(ui.summary).to_contain_text("The request names risk/2")
    expect(ui.around("/recent").locator(".chip")).to_contain_text("Congestive heart failure")
    expect(ui.field("/recent/0/attributes/AGE")).to_have_value("17")
    expect(ui.field("/recent/0/attributes/Ward").locator(":checked")).to_have_text("west")
    expect(ui.around("/recent/0/attributes/shoe")).to_contain_text("Ignored: not an attribute of this model")
    expect(ui.field("/k")).to_have_value("4")
    expect(ui.tick(FIRST)).not_to_be_checked()
    expect(ui.summary.locator(".without")).to_contain_text("Without 1 input: Subendocardial infarction")
    assert ui.request() == request

    n_sent = len(ui.sent)
    ui.paste(PATIENT | {"model": "other"})
    expect(ui.around("/model").locator(".error")).to_contain_text("No model of this name is served")
    ui.expect_behind()
    assert not [body for body in ui.sent[n_sent:] if "history" in body]


def test_a_known_user_is_scored_by_their_own_history(ui, url, predictors):
    ui.open(url, "acf").field("/user_id").fill("shopper-3")
    ui.page.keyboard.press("Enter")
    ui.expect_scores(stored := predictors["acf"].predict({"user_id": "shopper-3"}))
    expect(ui.summary.locator(".subject")).to_have_text("User id: shopper-3")
    ui.box("/history").fill("item-12")
    ui.page.keyboard.press("Enter")
    expect(ui.form).to_contain_text("This replaces the stored history of shopper-3")
    ui.expect_scores(predictors["acf"].predict({"user_id": "shopper-3", "history": ["item-12"]}))
    ui.press("Use the stored one")
    ui.expect_scores(stored)


def test_the_gap_after_an_unticked_visit_is_the_one_that_the_model_used(ui, url):
    ui.open(url, request=PATIENT).unfold()
    gap = ui.evidence.locator("label", has=ui.tick("/history/2/time"))
    expect(gap).to_have_text("171 days after the previous visit")
    ui.tick("/history/1").uncheck()
    expect(gap).to_have_text("249 days after the previous visit")
    expect(ui.tick("/history/1/codes/0")).not_to_be_checked()


def test_a_score_that_rests_on_nothing_says_so(ui, url):
    ui.open(url, request={"history": [{"codes": ["nonsense"]}]})
    expect(ui.summary).to_contain_text("This rests on none of the request's inputs")


def test_an_edit_restores_unticked_inputs_whose_places_it_may_move(ui, url, predictors):
    ui.open(url, request=PATIENT | {"without": ["/history/1"]}).press("Remove Visit 1")
    ui.expect_scores(predictors["gram"].predict({"history": PATIENT["history"][1:]}))
    expect(ui.summary).to_contain_text("the unticked inputs are back in it")


def test_another_model_or_a_new_key_keeps_the_patient(ui, url, predictors):
    ui.open(url, request=PATIENT).choose("acf")
    ui.choose("risk/2")
    ui.expect_scores(predictors["dipole"].predict(PATIENT))
    ui.page.route("**/v1/diagnoses", lambda route: route.fulfill(status=401), times=1)
    ui.press("Predict")
    expect(ui.alert).to_contain_text("That key was refused")
    ui.page.get_by_label("API key").fill(KEY)
    ui.press("Use key")
    expect(ui.page.get_by_label("API key")).to_have_count(0)
    ui.expect_scores(predictors["dipole"].predict(PATIENT))
    assert ui.request() == PATIENT


def test_a_wrong_key_shows_no_model(page, url):
    page.goto(url)
    page.get_by_label("API key").fill("wr\u00f6ng \u9375")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key was refused.")
    expect(page.get_by_label("Model")).to_have_count(0)


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (lambda route: route.abort(), "The service cannot be reached."),
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "not answering (status 502)"),
        (lambda route: route.fulfill(status=200, body="<h1>Sign in</h1>"), "such as a sign-in page"),
    ],
    ids=["cut", "proxy", "portal"],
)
def test_a_failed_untick_keeps_the_others_and_can_be_tried_again(ui, url, predictors, failure, words):
    ui.open(url, request=PATIENT | {"without": [FIRST]}).unfold()
    ui.page.route("**/v1/diagnoses", failure)
    ui.tick(SECOND).uncheck()
    expect(ui.alert).to_contain_text(words)
    ui.expect_behind("earlier ticks")
    expect(ui.tick(FIRST)).not_to_be_checked()
    ui.page.unroute("**/v1/diagnoses")
    ui.press("Try again")
    ui.expect_scores(predictors["gram"].predict(PATIENT | {"without": [FIRST, SECOND]}))


def test_on_a_slow_network_work_shows_and_a_late_answer_is_dropped(ui, url, predictors):
    held = ui.open(url, request=PATIENT).hold("/v1/diagnoses")
    ui.press("Remove Visit 1")
    expect(ui.page.locator(".progress")).to_be_visible()
    ui.expect_behind()
    ui.press("Remove Visit 1")
    ui.until(lambda: len(held) == 2)
    for route in reversed(held):
        route.continue_()
    ui.expect_scores(predictors["gram"].predict({"history": PATIENT["history"][2:]}))
    expect(ui.page.locator(".progress")).to_have_count(0)


def test_any_prediction_is_explained_when_it_is_chosen(ui, url, predictors):
    ui.open(url, request=(request := PATIENT | {"k": 25}))
    chosen = predictors["gram"].predict(request | {"explain_top": 25}).predictions[23]
    ui.page.route("**/v1/diagnoses", lambda route: route.abort(), times=1)
    ui.page.locator(".predictions li button").nth(23).click()
    expect(ui.evidence).to_contain_text("The explanation could not be fetched.")
    ui.press("Try again")
    expect(ui.page.get_by_label("Reasons").locator(".text")).to_have_text([reason.text for reason in chosen.reasons])
    expect(ui.score).to_have_text(shown(chosen.score))
    ui.page.get_by_role("button", name="Try without").first.click()
    expect(ui.summary.locator(".change")).to_contain_text(f"from {shown(chosen.score)}")
    expect(ui.score).to_have_text(shown(chosen.score - chosen.reasons[0].effect))


def test_two_versions_side_by_side_score_the_same_labels_under_the_same_ticks(ui, url, predictors):
    ui.open(url, request=PATIENT).page.get_by_label("Beside").select_option("risk/2")
    expect(ui.score).to_have_count(2)
    ui.unfold()
    ui.tick(SECOND).uncheck()
    expect(ui.summary.locator(".change")).to_have_count(2)
    ui.settled()
    labels = ui.page.locator(".predictions .id").all_inner_texts()
    asked = PATIENT | {"without": [SECOND], "candidates": labels}
    scores = [scores_of(predictors[model].predict(asked)) for model in ("gram", "dipole")]
    expect(ui.page.locator(".predictions .score")).to_have_text(
        [shown(own[label]) for label in labels for own in scores]
    )
    assert set(scores_of(predictors["dipole"].predict(PATIENT))) <= set(labels)
    expect(ui.summary.locator(".version")).to_contain_text(["risk, version 1", "risk, version 2"])


def test_a_saved_page_says_whose_it_is_and_what_was_removed(ui, url, predictors, tmp_path):
    response = predictors["gram"].predict(request := PATIENT | {"without": [SECOND]})
    (tmp_path / "python.html").write_text(response.page(), encoding="utf-8")
    with ui.open(url, request=request).page.expect_download() as download:
        ui.press("Save page")
    download.value.save_as(tmp_path / "browser.html")
    assert KEY not in (tmp_path / "browser.html").read_text(encoding="utf-8")
    for name, removed in (("python", "ICD9:428.0 (History 3, codes 1)"), ("browser", "Congestive heart failure")):
        ui.page.goto((tmp_path / f"{name}.html").as_uri())
        ui.expect_scores(response)
        expect(ui.summary.locator(".subject")).to_contain_text("Id: bed-7")
        expect(ui.summary.locator(".without")).to_contain_text(f"Without 1 input: {removed}")
        expect(ui.page.get_by_role("checkbox")).to_have_count(0)
