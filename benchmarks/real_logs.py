"""The models on public logs, beside untuned scikit-learn models on the same splits.

    python benchmarks/real_logs.py FOLDER [--only expedia] [--models esmm clid]

FOLDER holds the four files that docs/model-results.md describes. No row of them is part of the project.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import auctionlab
from auctionlab.prediction.metrics import scores

Row = dict[str, object]


def row(name: str, predicted: np.ndarray, test: pd.DataFrame, label: str, page: str | None = None) -> Row:
    pages = test[page].to_numpy() if page else None
    return {
        "model": name,
        **scores(np.asarray(predicted), test[label].to_numpy(), np.ones(len(test)), pages, pages),
    }


def baselines(
    train: pd.DataFrame, test: pd.DataFrame, label: str, numbers: list[str], categories: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    scaled = make_pipeline(SimpleImputer(), StandardScaler()), numbers
    one_hot = OneHotEncoder(handle_unknown="ignore"), categories
    models = {
        "logistic": make_pipeline(make_column_transformer(scaled), LogisticRegression(max_iter=1000)),
        "boosting": make_pipeline(
            make_column_transformer(scaled), HistGradientBoostingClassifier(random_state=0)
        ),
    }
    if categories:
        models["logistic with ids"] = make_pipeline(
            make_column_transformer(scaled, one_hot), LogisticRegression(max_iter=1000)
        )
    for name, model in models.items():
        yield name, model.fit(train, train[label]).predict_proba(test)[:, 1]


def expedia(folder: Path, models: list[str]) -> Iterator[Row]:
    """Clicks, on the last 20% of pages, with position."""
    frame = pd.read_csv(folder / "expedia_lists.csv")
    pages = frame.session.unique()
    is_late = frame.session.isin(pages[int(0.8 * len(pages)) :])
    train, test, numbers = frame[~is_late], frame[is_late], list(frame.columns[4:])
    for name, predicted in baselines(train, test, "click", [*numbers, "position"], []):
        yield row(name, predicted, test, "click", "session")
    for name in models or ("esmm", "ukd", "clid", "pointwise"):
        model = auctionlab.fit_model(
            train,
            name,
            click="click",
            conversion="booking",
            numbers=numbers,
            position="position",
            page="session",
        )
        yield row(name, model.predict(test).pclick, test, "click", "session")


def alimama(folder: Path, models: list[str]) -> Iterator[Row]:
    """Conversions among clicks, by 5-fold cross-validation, twice. With no unclicked row, one model does."""
    frame = pd.read_csv(folder / "alimama_clicks.csv")
    numbers, categories = (list(frame.filter(regex=rf"^{letter}\d").columns) for letter in "IC")
    for first, second in RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(
        frame, frame.Label
    ):
        train, test = frame.iloc[first], frame.iloc[second]
        for name, predicted in baselines(train, test, "Label", numbers, categories):
            yield row(name, predicted, test, "Label")
        for name in models or ("esmm",):
            model = auctionlab.fit_model(
                train, name, click=None, conversion="Label", numbers=numbers, categories=categories
            )
            yield row(name, model.predict(test).pcvr, test, "Label")


def ipinyou(folder: Path, models: list[str]) -> Iterator[Row]:
    """Clicks on the last 20% of impressions, from the log's own predicted CTR and the market price."""
    frame = pd.read_csv(folder / "ipinyou_2997.txt", sep=" ", names=["click", "price", "pctr"])
    train, test = frame.iloc[: int(0.8 * len(frame))], frame.iloc[int(0.8 * len(frame)) :]
    yield row("the log's own", test.pctr, test, "click")
    for name, predicted in baselines(train, test, "click", ["price", "pctr"], []):
        yield row(name, predicted, test, "click")
    for name in models or ("esmm",):
        model = auctionlab.fit_model(train, name, click="click", numbers=["price", "pctr"])
        yield row(name, model.predict(test).pctr, test, "click")


def open_bandit(folder: Path, models: list[str]) -> Iterator[Row]:
    """A log with nothing to learn, which the fit should say."""
    frame = pd.read_csv(folder / "open_bandit_men.csv")
    categories, numbers = ["item_id", *frame.filter(like="user_feature")], list(frame.filter(like="affinity"))
    for name in models or ("esmm",):
        model = auctionlab.fit_model(
            frame, name, click="click", categories=categories, numbers=numbers, position="position"
        )
        yield {"model": name, "has_signal": model.has_signal["ctr"], "standard_errors": model.signal["ctr"]}


def main() -> None:
    logs = {study.__name__: study for study in (expedia, alimama, ipinyou, open_bandit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=logs, default=list(logs))
    parser.add_argument("--models", nargs="+", default=[])
    given = parser.parse_args()
    warnings.simplefilter("ignore", auctionlab.NoSignalWarning)
    for name in given.only:
        rows = pd.DataFrame(logs[name](given.folder, given.models)).groupby("model", sort=False)
        table = rows.mean().assign(auc_sd=rows.std().get("auc")).dropna(axis=1, how="all")
        print(f"{name}: {logs[name].__doc__}\n{table.round(4).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
