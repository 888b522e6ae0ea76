"""Dates, intervals and the like come back from a file as the categories that they were."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from model_files.editing import pack, places, unpack

import kernreg
from kernreg._kernel_api.cached.fingerprint import Digester

STEPS = np.arange(12) % 4
TIMES = pd.Series(pd.Timestamp("2024-10-27") + pd.to_timedelta(35 * STEPS, "min"))
IN_BERLIN = TIMES.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")  # The clocks go back.
DAYS = TIMES + pd.to_timedelta(40 * STEPS, "D")
COLUMNS = {
    "nanoseconds": TIMES.astype("datetime64[ns]") + pd.Timedelta(1, "ns"),
    "seconds with gaps": TIMES.astype("datetime64[s]").where(STEPS > 0),
    "utc": TIMES.dt.tz_localize("UTC"),
    "offset": TIMES.dt.tz_localize(dt.timezone(dt.timedelta(hours=-3))),
    "zone": IN_BERLIN,
    "datetime": pd.Series([each.to_pydatetime() for each in IN_BERLIN], dtype=object),
    "date": DAYS.dt.date,
    "time": TIMES.dt.time,
    "durations": DAYS - DAYS[0],
    "timedelta": pd.Series([dt.timedelta(int(step), 5) for step in STEPS], dtype=object),
    "months": DAYS.dt.to_period("M"),
    "weeks": DAYS.dt.to_period("W"),
    "cut": pd.cut(STEPS, 4),
    "whole cut": pd.cut(STEPS, range(5), right=False),
    "cut dates": pd.cut(DAYS, 4),
    "decimal": [Decimal(f"{step}.10") for step in STEPS],
    "na": pd.array(["a", None, "b", "c"] * 3, dtype="string"),
}


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("column", COLUMNS)
def test_a_model_on_such_categories_is_saved(reloaded, column, by_name):
    table, kernel = pd.DataFrame({"when": COLUMNS[column], "c": "x"}), "kernreg-svm:overlap"
    kernel = kernreg.get_kernel(kernel).on_columns(["when"]) if by_name else kernel
    model = kernreg.SVC(kernel=kernel, C=10).fit(table, STEPS)
    loaded = reloaded(model)
    assert loaded.predict(table).tolist() == STEPS.tolist()
    # A category is known by this digest, which tells apart forms that compare as equal.
    found, expected = (Digester().digest(each.support_vectors_) for each in (loaded, model))
    assert found == expected
    assert repr(loaded.support_vectors_) == repr(pickle.loads(pickle.dumps(model)).support_vectors_)


@pytest.mark.parametrize("name", ["Europe", "../passwd", "Nowhere/Land", 3])
def test_an_unknown_time_zone_is_refused(path, name):
    table = pd.DataFrame({"when": IN_BERLIN, "c": "x"})
    kernreg.save(kernreg.SVC(kernel="kernreg-svm:overlap").fit(table, STEPS), path)
    manifest, arrays = unpack(path)
    next(node for node, key in places(manifest) if key == "key")["key"] = name
    with pytest.raises(kernreg.InputError, match=r"'(zone_info|pytz_zone)' is malformed"):
        kernreg.load(pack(path, manifest, arrays))
