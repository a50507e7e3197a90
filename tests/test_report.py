"""Reports, in a real browser."""

import re
import shutil

import numpy as np
import pytest
from markets import adapting, mixed, textbook
from playwright.sync_api import sync_playwright

import auctionlab
from auctionlab.reports.audit_report import show_audit
from auctionlab.reports.plan_report import show_plan
from auctionlab.reports.terminal import show_run

HOSTILE = "<img src=x onerror=alert(1)>$\\frac$ {{7*7}} 广告"
VARIANTS = {
    "vcg": {"mechanism.type": "vcg"},
    "first_price": {"mechanism.type": "first_price"},
    "reserve": {"mechanism.reserve": 0.5},
}
GROUP = "advertisers.bidders."
NOT_A_FIGURE = re.compile(r"\b(nan|inf|None(?! of))\b")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a saved report. It may load nothing else, raise no error, and show no NaN."""

    def open_report(results, width=1280):
        page, troubles = browser.new_page(viewport={"width": width, "height": 720}), []
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.on(
            "request", lambda request: request.url.endswith("report.html") or troubles.append(request.url)
        )
        page.goto(auctionlab.save(results, tmp_path).as_uri())
        assert not troubles
        assert not NOT_A_FIGURE.search(page.inner_text("main"))
        assert not any(np.isinf(t.select_dtypes(float)).any(axis=None) for t in results.tables.values())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return open_report


def is_on_the_first_screen(element):
    box = element.bounding_box()
    return box["y"] + box["height"] <= 720


def test_the_first_screen_answers_for_each_variant(opened):
    results = auctionlab.run(mixed({"variants": VARIANTS, "days": 6, "replications": 3}), jobs=1)
    page = opened(results)
    cards = page.locator(".card").all()
    assert [card.locator("h2").inner_text() for card in cards] == list(VARIANTS)
    for card, (name, changes) in zip(cards, VARIANTS.items(), strict=True):
        text, effect = card.inner_text().replace("−", "-"), results.summary["arms"][name]["effect"]
        assert is_on_the_first_screen(card)
        assert all(key in text for key in changes) and re.search("Settled|drifting|Cycling", text)
        frozen = effect["revenue"]["frozen_bids"]
        assert f"{frozen['low']:+.1%} to {frozen['high']:+.1%}" in text
    assert page.locator("figure svg").count() >= 4
    page.click("summary")
    assert "seed: 1" in page.inner_text("pre")
    opened(results, width=390)


def test_many_variants_share_one_table_with_the_best_first(opened):
    reserves = {f"at {reserve}": {"mechanism.reserve": reserve} for reserve in (0.1, 0.3, 0.5, 0.7, 0.9)}
    page = opened(auctionlab.run(textbook({"variants": reserves}), jobs=1))
    assert "Revenue rises in 4 of 5, most in at 0.5: +25" in page.inner_text(".conclusion")
    assert page.locator("#answer .label b").all_inner_texts() == [f"at 0.{n}" for n in (5, 3, 7, 1, 9)]
    assert is_on_the_first_screen(page.locator("#answer table"))


def test_the_first_screen_has_the_objective_and_the_aucs_where_they_are_at_stake(opened):
    results = auctionlab.run(
        mixed({"objective": {"clicks": 1}, "variants": {"v": {"prediction": "esmm"}}}), jobs=1
    )
    card = opened(results).locator(".card")
    assert card.locator("tbody th").all_inner_texts() == ["Objective", "Revenue", "Welfare", "Bid ÷ value"]
    auc = results.models.query("arm == 'v' and pages == 'random' and target == 'ctr'").auc.mean()
    verdict = card.locator(".verdict").inner_text()
    assert re.match(f"The objective .* and revenue .* CTR AUC {auc:.4f}", verdict)


def test_users_names_stay_text(opened):
    group = mixed()["advertisers"]["shops"]
    scenario = mixed({"name": HOSTILE, "variants": {HOSTILE: {"mechanism.reserve": 0.3}, "_hidden": {}}})
    scenario["advertisers"][HOSTILE] = group
    page = opened(auctionlab.run(scenario, jobs=1))
    assert page.inner_text("h1") == page.locator(".card h2").first.inner_text() == HOSTILE
    assert page.locator("img, script").count() == 0
    assert "_hidden" in page.locator("figure svg").first.text_content()


def test_an_unsettled_figure_is_marked_wherever_it_stands(opened):
    slow = {GROUP + "objective": "value", GROUP + "bidder": {"type": "dual", "speed": 0.02}}
    page = opened(
        auctionlab.run(
            adapting({GROUP + "bidder": "truthful", "days": 6, "variants": {"slow": slow}}), jobs=1
        )
    )
    assert "Still drifting" in page.inner_text(".card")
    frozen, long_run = page.locator(".card tbody tr").first.locator("td").all_inner_texts()
    assert "†" not in frozen and "†" in long_run
    revenue = (
        page.locator("section", has_text="All metrics")
        .locator("tbody tr")
        .first.locator("td")
        .all_inner_texts()
    )
    assert ["†" in cell for cell in revenue] == [False, False, True]
    assert "slow †" in page.locator("figure svg").first.text_content()


def test_studies_answer_on_the_first_screen(opened):
    studies = {
        "sweep": {"mechanism.reserve": [0.2, 0.5, 0.8], "mechanism.type": ["gsp", "first_price"]},
        "search": {
            "over": {"mechanism.reserve": {"low": 0, "high": 1}},
            "guardrails": {"welfare": {"min": -0.2}},
            "evaluations": 6,
        },
        "robustness": {"market_draws": 1},
        "precision": {"half_width": 0.02},
    }
    page = opened(auctionlab.run(textbook(studies | {"replications": 4}), jobs=1))
    said = page.locator(".conclusion").all()
    assert len(said) == 4 and all(map(is_on_the_first_screen, said))
    assert "mechanism.reserve=0.2, mechanism.type=first_price" in said[0].inner_text()
    assert "fresh seeds" in said[1].inner_text()
    assert page.locator("section", has_text="The sweep").locator("svg").count() == 2


@pytest.mark.parametrize(
    ("reserve", "title"), [(0.5, "Run a user split test for 1 day"), (0, "No design will show this")]
)
def test_a_plan_opens_with_the_plan(opened, reserve, title):
    experiment = {
        "designs": ["user_split"],
        "days": [1, 2],
        "trials": 20,
        "guardrails": ["clicks"],
        "real_requests_per_day": 80_000,
    }
    scenario = textbook(
        {"users.count": 5000, "variants": {"v": {"mechanism.reserve": reserve}}, "experiment": experiment}
    )
    card = opened(auctionlab.plan(scenario, jobs=1)).locator(".card")
    assert card.locator("h2").inner_text() == title
    assert is_on_the_first_screen(card) and "True effect" in card.inner_text()


@pytest.mark.parametrize(
    "changes",
    [
        {"advertisers.shops.value": 0, "advertisers.autos.value": 0},
        {
            "advertisers.shops.count": 1,
            "advertisers.autos": None,
            "replications": 1,
            "days": 1,
            "rounds_per_day": 1,
        },
        {"advertisers.shops.count": 0, "advertisers.autos.count": 0},
        {"page.slots": [1] * 12},
        {"advertisers.shops.daily_budget": 0, "advertisers.autos.daily_budget": 0},
        {"users.response": {"type": "constant", "ctr": 0}, "prediction": "esmm"},
        {"users.response": {"type": "constant", "cvr": 0}},
        {"mechanism.reserve": 1e9},
        {"traffic.requests_per_day": 0.001},
        {"advertisers.shops.exit": {"daily_chance": 1}, "advertisers.autos.exit": {"daily_chance": 1}},
    ],
    ids=[
        "no bids",
        "one advertiser",
        "nobody",
        "spare slots",
        "no budget",
        "no clicks",
        "no sales",
        "no revenue",
        "no traffic",
        "all leave",
    ],
)
def test_degenerate_markets_give_a_sensible_report(opened, changes, capsys):
    market = {"variants": {"v": {"mechanism.reserve": 0.1}}, "rounds_per_day": 2} | changes
    studies = {
        "sweep": {"mechanism.reserve": [0, 1]},
        "search": {"over": {"mechanism.reserve": [0.2, 2]}, "guardrails": {"clicks": {"min": -0.9}}},
        "robustness": {"market_draws": 1, "value_shares": [], "slowdowns": [], "other_rules": False},
        "precision": {"half_width": 0.01, "max_replications": 2},
    }
    results = auctionlab.run(mixed(market | studies), jobs=1)
    summary = results.summary
    earns = summary["arms"]["baseline"]["metrics"]["revenue"]["mean"] > 0
    assert (summary["arms"]["v"]["effect"]["revenue"]["long_run"] is not None) == earns
    assert (summary["precision"]["reached"] is not None) == earns
    assert earns or not summary["robustness"]["variants"]["v"]["holds"]
    assert opened(results).locator(".conclusion").count() >= 4
    show_run(results)

    experiment = {"experiment": {"days": [1], "trials": 3, "cuped": True, "real_requests_per_day": 1e5}}
    plan = auctionlab.plan(mixed(market | experiment), jobs=1)
    assert opened(plan).locator(".plan li").count() > 3
    show_plan(plan)

    if not results.advertisers.empty:
        audit = auctionlab.audit(mixed(market), auctions=50, jobs=1)
        opened(audit)
        show_audit(audit)
    assert not NOT_A_FIGURE.search(capsys.readouterr().out)
