"""The CTR and CVR models: their losses by hand, and known rates recovered from a frame."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from safetensors.numpy import load_file, save_file

import auctionlab
from auctionlab.prediction.batches import Reader, batches
from auctionlab.prediction.clid import Clid, ListMle, ListNet, Pointwise
from auctionlab.prediction.model import NETWORKS
from auctionlab.prediction.predictor import Features, Histories, Log
from auctionlab.prediction.ukd import reversed_gradient

QUICK = {"steps": 150, "batch_size": 128, "ensemble": 1, "learning_rate": 0.03}
COLUMNS = {"conversion": "converted", "categories": ["ad"], "numbers": ["x"], "position": "position"}


def logged(rows=3000, shown=2000, seed=0):
    """Pages of three, in which position halves CTR twice over."""
    draws = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"ad": draws.choice(list("abcd"), rows), "x": draws.normal(size=rows), "shown": shown}
    )
    frame["page"], frame["position"] = np.arange(rows) // 3, np.arange(rows) % 3 + 1
    frame["ctr"] = 0.04 * np.exp(0.4 * frame.x) * frame.ad.map({"a": 0.5, "b": 1, "c": 1, "d": 2})
    frame["cvr"] = 0.1 * np.exp(-0.3 * frame.x) * frame.ad.map({"a": 1, "b": 2, "c": 0.5, "d": 1})
    frame["clicked"] = draws.binomial(shown, frame.ctr * 0.5 ** (frame.position - 1))
    return frame.assign(converted=draws.binomial(frame.clicked, frame.cvr))


def fitted(frame, options=None, **columns):
    return auctionlab.fit_model(
        frame, QUICK | (options or {}), **(COLUMNS | {"impressions": "shown"} | columns)
    )


def error(predicted, truth):
    return abs(predicted - truth).sum() / truth.sum()


@pytest.fixture(scope="module")
def model():
    return fitted(logged())


@pytest.mark.parametrize("options", [*({"type": name} for name in NETWORKS), {"focal": {}}], ids=str)
def test_every_model_recovers_known_rates(options):
    gentle = {"distillation": 0.05} if options.get("type") == "listmle" else {}
    model, fresh = fitted(logged(), options | gentle, page="page"), logged(seed=1)
    rates = model.predict(fresh)
    assert error(rates.pctr, fresh.ctr) < 0.1
    assert error(rates.pcvr, fresh.cvr) < 0.1
    assert model.score(fresh).predicted_over_actual.tolist() == pytest.approx([1, 1, 1], abs=0.03)


def test_position_is_told_apart_from_the_ad(model):
    assert model.position_factors.tolist() == pytest.approx([1, 0.5, 0.25], rel=0.03)


def test_focal_loss_is_far_off_until_it_is_calibrated():
    frame = logged()
    assert fitted(frame, {"focal": {}, "calibrate": False}).predict(frame).pctr.mean() > 4 * frame.ctr.mean()


def test_conversions_that_are_not_yet_in_are_allowed_for():
    frame = logged().assign(due=lambda frame: np.where(frame.ad == "b", 0.3, 0.9))
    frame["converted"] = np.random.default_rng(0).binomial(frame.converted, frame.due)
    assert error(fitted(frame, {"steps": 400}, maturity="due").predict(frame).pcvr, frame.cvr) < 0.06


@pytest.mark.parametrize("pooling", ["mean", "attention"])
def test_histories_of_any_length_are_read(pooling):
    draws = np.random.default_rng(0)
    lists = [list(draws.choice(["shoe", "book"], length)) for length in draws.integers(0, 6, 1500)]
    ctr = np.array([0.05 + 0.1 * np.mean([item == "shoe" for item in past] or [0]) for past in lists])
    frame = pd.DataFrame({"past": lists, "x": 0.0, "shown": 1000, "clicked": draws.binomial(1000, ctr)})
    model = auctionlab.fit_model(
        frame, QUICK | {"pooling": pooling}, numbers="x", history="past", impressions="shown"
    )
    assert error(model.predict(frame).pctr, ctr) < 0.04


def test_ragged_histories_are_gathered_without_padding():
    histories = Histories(np.array([5, 6, 7, 8]), np.array([0, 3, 3, 4]), np.array([2, 1, 0]))
    rows = Reader(Features(np.zeros((3, 0)), np.zeros((3, 0)), histories)).rows(torch.tensor([2, 1, 0, 0]))
    assert rows.items.tolist() == [5, 6, 7, 8, 8]
    assert rows.item_rows.tolist() == [0, 0, 0, 2, 3]


@pytest.mark.parametrize("by_page", [False, True])
def test_batches_favour_rare_events_without_bias(by_page):
    clicks, ones = np.array([0, 0, 4, 0, 1, 0.0]), np.ones(6)
    features = Features(np.zeros((6, 0)), np.zeros((6, 0)))
    log = Log(features, ones, 10 * ones, clicks, clicks // 4, ones, np.zeros(6), np.array([0, 1, 1, 1, 4, 4]))
    drawn = list(batches(log, ones, 60, 50, by_page, "cpu", np.random.default_rng(0)))
    means = np.mean([[b.impressions.sum(), b.clicks.sum(), b.conversions.sum()] for b in drawn], axis=0)
    assert means == pytest.approx(np.array([60, 5, 1]) / 5, rel=0.01)


def test_distillation_losses_by_hand():
    student, teacher = torch.tensor([[0.2, 0.5, 0.9]]), torch.tensor([[0.3, 0.1, 0.9]])
    shown, log = torch.tensor([[1.0, 1, 0]]), np.log
    expected = {
        Clid: -0.4 * (0.75 * log(2 / 7) + 0.25 * log(5 / 7)),
        ListNet: -0.4 * (27 / 34 * log(0.2) + 7 / 34 * log(0.8)),
        ListMle: -0.4 * log(0.2) / 2,
        Pointwise: -(0.3 * log(0.2) + 0.7 * log(0.8) + log(0.5)),
    }
    for kind, loss in expected.items():
        assert kind.distillation(student, teacher, shown).item() == pytest.approx(loss, rel=1e-5)


def test_clid_leaves_a_calibrated_student_alone_and_listmle_does_not():
    def pull(kind, scale):
        teacher = torch.tensor([[0.4, 0.2, 0.1]])
        student = (scale * teacher).requires_grad_()
        kind.distillation(student, teacher, torch.ones(1, 3)).backward()
        return student.grad.abs().max()

    assert pull(Clid, 1) < 1e-6
    assert pull(Clid, 0.5) < 1e-6
    assert pull(ListNet, 0.5) > 0.01
    assert pull(ListMle, 1) > 0.01


def test_the_adversarys_gradient_is_reversed():
    values = torch.tensor([1.0, 2], requires_grad=True)
    passed = reversed_gradient(values, 0.25)
    passed.sum().backward()
    assert (passed.tolist(), values.grad.tolist()) == ([1, 2], [-0.25, -0.25])


def test_the_order_of_rows_and_their_index_are_kept(model):
    frame = logged(30)
    assert_frame_equal(model.predict(frame[::-1]), model.predict(frame)[::-1])


def test_unseen_and_missing_values_get_a_middling_rate(model):
    rates = model.predict(pd.DataFrame({"ad": ["a", "new", None, "d", "b"], "x": [0, 0, 0, 0, np.nan]})).pctr
    assert rates[0] < rates[1] == rates[2] < rates[3]
    assert rates[4] == pytest.approx(0.04, rel=0.1)


def test_a_missing_value_can_be_the_signal_and_ids_keep_their_meaning_as_floats():
    x, ad = np.tile([np.nan, 0, 1, 2], 100), np.repeat([7, 8], 200)
    frame = pd.DataFrame({"x": x, "ad": ad, "shown": 1000, "clicked": (20 + 80 * np.isnan(x)) * (ad - 6)})
    model = fitted(frame, conversion=None, position=None)
    assert error(model.predict(frame.astype({"ad": float})).pctr, frame.clicked / 1000) < 0.03


def test_weights_count_as_repeated_rows(model):
    halved = logged().assign(
        weight=2, **{name: lambda f, n=name: f[n] / 2 for name in ("shown", "clicked", "converted")}
    )
    assert_frame_equal(fitted(halved, weight="weight").predict(halved), model.predict(halved))


def test_a_frame_of_clicks_alone_gives_cvr():
    frame = logged().query("clicked > 0")
    rates = fitted(frame, click=None, impressions="clicked", position=None).predict(frame)
    assert list(rates) == ["pcvr"]
    assert error(rates.pcvr, frame.cvr) < 0.06


def test_a_fit_says_when_there_is_nothing_to_learn(model):
    frame = logged(shown=20).assign(x=np.random.default_rng(5).normal(size=3000))
    with pytest.warns(auctionlab.NoSignalWarning, match="ctr"):
        assert fitted(frame, categories=[], conversion=None).has_signal == {"ctr": False}
    assert model.has_signal == {"ctr": True, "cvr": True}


def test_a_saved_model_predicts_the_same_and_a_bad_file_is_refused(tmp_path):
    path, frame = tmp_path / "model.safetensors", logged()
    model = fitted(frame, {"type": "ukd", "ensemble": 2, "steps": 60})
    model.save(path)
    assert_frame_equal(auctionlab.load_model(path).predict(frame), model.predict(frame), check_exact=True)
    later = np.frombuffer(json.dumps({"format": 2}).encode(), np.uint8)
    save_file(load_file(path) | {"description": later}, path)
    with pytest.raises(auctionlab.InputError, match="format 2"):
        auctionlab.load_model(path)
    path.write_bytes(b"not a model")
    with pytest.raises(auctionlab.InputError, match="not a saved"):
        auctionlab.load_model(path)


@pytest.mark.parametrize(
    ("changes", "options", "columns", "message"),
    [
        ({}, {}, {"click": "click"}, "Did you mean 'clicked'"),
        ({}, {}, {"numbers": ["ad"]}, "must hold numbers"),
        ({}, {}, {"numbers": ["clicked"]}, "is an outcome"),
        ({}, {}, {"history": "page"}, "list of past items"),
        ({}, {}, {"impressions": None}, "must be 0 or 1"),
        ({"position": 0}, {}, {}, "whole number from 1"),
        ({"clicked": 0, "converted": 1}, {}, {}, "from 0 to the row's clicks"),
        ({"clicked": 0, "converted": 0}, {}, {}, "no click"),
        ({}, {"type": "clid"}, {}, "whole pages"),
        ({}, {"type": "esm"}, {}, "Did you mean 'esmm'"),
        ({}, {"widht": 8}, {}, "model.widht.*'width'"),
        ({}, {"ctr_bias": 2}, {}, "for a market"),
        ({}, {"device": "cuda:99"}, {}, "no cuda:99 GPU"),
    ],
)
def test_bad_frames_and_options_are_refused_by_name(changes, options, columns, message):
    with pytest.raises(auctionlab.InputError, match=message):
        fitted(logged(30).assign(**changes), options, **columns)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_every_model_trains_on_a_gpu(name):
    frame = logged().assign(past=lambda frame: [list(ad * (i % 4)) for i, ad in enumerate(frame.ad)])
    gentle = {"distillation": 0.05} if name == "listmle" else {}
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.memory_allocated()
    model = fitted(frame, {"type": name, "device": "cuda"} | gentle, page="page", history="past")
    assert torch.cuda.max_memory_allocated() > idle
    assert error(model.predict(frame).pctr, frame.ctr) < 0.1
