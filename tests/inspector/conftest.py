"""One service for all the browser tests, behind an API key. `risk` has two versions, and the first is the champion."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import heedful
from heedful.pipelines.registry.store import Store
from heedful.tasks.clicks import sample as clicks
from heedful.tasks.diagnoses import sample as diagnoses
from heedful.tasks.ratings import sample as ratings
from heedful.tasks.recommendations import sample as recommendations
from tests.inspector.browsing import HOSTILE, KEY, Inspector
from tests.service.servers import running

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
BY_PATH = ("transformer", "dkn", "acf", "dattn")


@pytest.fixture(scope="package")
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
    measured["measurements"] = measured["measurements"].replace("Heart rate", f"Pulse {HOSTILE}")
    trainings = {
        "transformer": (measured, {"labels": "outcomes"}),
        "gram": (patients, {"attributes": "age,ward"}),
        "dipole": (patients, {"attributes": "age,ward"}),
        "dkn": (hostile(clicks.generate(30)), {"filters": 4}),
        "acf": (folder, {"image_model": "pixels"}),
        "dattn": (reviews, {}),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEEDFUL_HOME", str(folder / "home"))
        for model, (data, settings) in trainings.items():
            settings = {"epochs": 2, "width": 8, "refit": False, **settings}
            heedful.train(model, data, settings=settings, output=folder / model)
        for model in ("gram", "dipole"):
            Store(create=True).register(folder / model, "risk")
    return folder


@pytest.fixture(scope="package")
def predictors(bundles):
    return {model: heedful.load(bundles / model) for model in ("gram", "dipole", *BY_PATH)}


@pytest.fixture(scope="package")
def service(bundles):
    models = ("risk", "risk/2", *(bundles / model for model in BY_PATH))
    with running(bundles, "serve", *models, HEEDFUL_API_KEY=KEY, HEEDFUL_HOME=str(bundles / "home")) as (client, _):
        client.headers["Authorization"] = f"Bearer {KEY}"
        yield client


@pytest.fixture(scope="package")
def url(service):
    return str(service.base_url)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, url):
    """Fails the test if the page raises an error, runs a hostile title or asks another host for anything."""
    page, errors, foreign = browser.new_page(viewport={"width": 1400, "height": 900}), [], []
    own = (url, "file:", "data:", f"blob:{url}")
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("request", lambda request: request.url.startswith(own) or foreign.append(request.url))
    page.route(lambda address: not address.startswith(own), lambda route: route.abort())
    yield page
    assert (errors, foreign) == ([], [])
    assert page.title() != "hacked"
    assert page.locator("img[onerror]").count() == 0
    page.close()


@pytest.fixture
def ui(page):
    return Inspector(page)
