"""Building a request: searching, typing, and errors beside their fields."""

from playwright.sync_api import expect

from tests.inspector.browsing import HOSTILE, IN_A_BROWSER, PATIENT

pytestmark = IN_A_BROWSER
CODES = "/history/0/codes"


def with_an_empty_visit(ui, url):
    ui.open(url).press("Clear")
    ui.press("Add a visit")
    ui.box(CODES).focus()
    return ui.page.keyboard


def test_enter_adds_only_a_certain_match_and_the_keyboard_keeps_its_place(ui, url):
    keyboard, status = with_an_empty_visit(ui, url), ui.page.locator(".found [role=status]")
    keyboard.type("hypertension")
    expect(status).to_contain_text("more matches. Type more to narrow them. Enter adds the first.")
    keyboard.press("Enter")
    keyboard.type("heart")
    expect(status).to_contain_text("Choose with the arrow keys")
    keyboard.press("Enter")
    expect(status).to_contain_text("Not sure which you mean")
    ui.box(CODES).fill("cholera")
    expect(ui.page.get_by_role("listbox").get_by_role("option").first).to_contain_text("The model ignores it")
    ui.box(CODES).fill("xyzzy")
    expect(status).to_have_text("No match.")
    ui.box(CODES).fill("pnemonia")
    expect(status).to_contain_text("No match. These are spelt nearly so.")
    ids = ui.page.get_by_role("listbox").locator(".id").all_inner_texts()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        keyboard.press(key)
    ui.settled()
    expect(ui.box(CODES)).to_be_focused()
    first, second = ui.request()["history"][0]["codes"]
    assert first in ("ICD9:401.9", "ICD10:I10") and second == ids[1]


def test_codes_typed_quickly_on_a_slow_network_all_arrive_in_order(ui, url):
    keyboard, held = with_an_empty_visit(ui, url), ui.hold("/v1/lookup")
    keyboard.type("428.0\nheart\n4019, 486")
    ui.press("Predict")
    expect(ui.form.locator(".chip.waiting")).to_have_count(4)
    ui.until(lambda: {route.request.post_data_json.get("text") for route in held} >= {"428.0", "heart", "4019", "486"})
    for route in reversed(held):
        route.continue_()
    ui.page.unroute("**/v1/lookup")
    expect(ui.form.locator(".chip .id")).to_have_text(["ICD9:428.0", "ICD9:401.9", "ICD9:486"])
    expect(ui.around(CODES).locator(".error")).to_contain_text("Choose a match for “heart”")
    assert not [body for body in ui.sent if len(body.get("history", ())) == 1 and body["history"][0].get("codes")]
    ui.press("Remove heart")
    ui.settled()
    assert ui.sent[-1]["history"] == [{"codes": ["ICD9:428.0", "ICD9:401.9", "ICD9:486"]}]


def test_a_code_typed_while_the_network_is_cut_is_kept(ui, url):
    keyboard = with_an_empty_visit(ui, url)
    ui.page.route("**/v1/lookup", lambda route: route.abort())
    keyboard.type("486\n")
    expect(ui.alert).to_contain_text("“486” could not be looked up. The service cannot be reached.")
    ui.page.unroute("**/v1/lookup")
    keyboard.press("Enter")
    expect(ui.evidence).to_contain_text("Pneumonia, organism unspecified")


def test_a_code_that_is_being_looked_up_survives_a_change_of_model(ui, url):
    held = ui.open(url).hold("/v1/lookup")
    ui.box(CODES).fill("J45.909")
    ui.page.locator("[data-key=model]").select_option("risk/2")
    expect(ui.form.locator(".chip.waiting")).to_have_count(1)
    ui.until(lambda: {"model": "risk/2", "text": "J45.909", "among": "inputs"} in ui.sent)
    for route in held:
        route.continue_()
    ui.page.unroute("**/v1/lookup")
    expect(ui.around(CODES).locator(".chip .id", has_text="ICD10:J45.909")).to_have_count(1)


def test_an_input_method_keeps_its_word_and_its_enter(ui, url):
    with_an_empty_visit(ui, url)
    session = ui.page.context.new_cdp_session(ui.page)
    for text in ("は", "はい", "はいえん"):
        session.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})
        expect(ui.page.locator(".found [role=status]")).to_have_text("No match.")
    session.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    session.send("Input.insertText", {"text": "肺炎"})
    expect(ui.box(CODES)).to_have_value("肺炎")
    expect(ui.form.locator(".chip")).to_have_count(0)


def test_errors_stand_beside_their_fields_and_nothing_is_scored(ui, url):
    age, time = "/history/2/attributes/age", "/history/1/time"
    ui.open(url, request=PATIENT).field(age).fill("7-1")
    n_sent = len(ui.sent)
    ui.press("Predict")
    expect(ui.around(age).locator(".error")).to_have_text("Write a number, such as 71 or 7.5.")
    ui.press("Remove Visit 1")
    expect(ui.field("/history/1/attributes/age")).to_have_value("7-1")
    ui.expect_behind()
    assert not [body for body in ui.sent[n_sent:] if "history" in body]
    ui.field("/history/1/attributes/age").fill("7")
    ui.field(time).fill("soon")
    ui.press("Predict")
    expect(ui.around(time).locator(".error")).to_contain_text("A time is a date like 2024-03-01")
    expect(ui.alert).to_contain_text("History 2, time: A time is")


def test_filters_new_items_reviews_and_measurements_are_built_in_the_form(ui, url, predictors):
    keyboard = ui.open(url, "acf").page.keyboard
    ui.add_field("the request", "Filter")
    ui.add_field("Filter", "tag")
    keyboard.type("rug\n")
    expect(ui.summary.locator(".subject")).to_contain_text("Filter: tag rug")
    expect(ui.page.locator(".predictions li:not(:has-text('Rug'))")).to_have_count(0)

    ui.choose("dkn")
    ui.box("/candidates").fill("Quite new")
    ui.page.get_by_role("option", name="Add a new item").click()
    expect(ui.page.locator(".predictions")).to_contain_text("Quite new")

    ui.choose("dattn")
    ui.press("Clear")
    ui.box("/history").fill("gear-3")
    ui.box("/candidates").fill("gear-1")
    ui.press("Predict")
    expect(ui.around("/history/0/rating").locator(".error")).to_have_text("This is needed.")
    ui.field("/history/0/rating").fill("4")
    ui.field("/history/0/text").fill("😀😀 for travel")
    ui.press("Predict")
    expect(ui.evidence.locator("blockquote").first).to_have_text("😀😀 for travel")
    expect(ui.evidence.locator("blockquote").first.locator("mark").last).to_have_text("travel")

    ui.choose("transformer")
    ui.press("Clear")
    ui.add_field("Measurements", f"Pulse {HOSTILE}")
    for time, value in (("2024-03-01", "70"), ("2024-03-02", "120")):
        ui.press("Add a result")
        keyboard.type(time)
        keyboard.press("Tab")
        keyboard.type(f"{value}\n")
    values = [{"time": "2024-03-01", "value": 70}, {"time": "2024-03-02", "value": 120}]
    ui.expect_scores(predictors["transformer"].predict({"measurements": {f"Pulse {HOSTILE}": values}}))
    expect(ui.evidence.get_by_role("img", name="2 values from 70 to 120")).to_be_visible()
