"""Values that a few fields describe: fractions and slices, and the times that tables hold.

A category is known by its exact form, so a time keeps its unit and its zone.
"""

import datetime as dt
import importlib
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from kernreg._plugins.registry import missing_dependency


class Compound(NamedTuple):
    cls: type | None  # None where each value has a class of its own.
    keys: tuple[str, ...]
    take_apart: Callable[[Any], tuple[Any, ...]]  # Gives a value for each key.
    build: Callable[..., Any]  # Takes them in that order.


def _of_attributes(cls: type, *keys: str, build: Callable[..., Any] | None = None) -> Compound:
    return Compound(cls, keys, lambda value: tuple(getattr(value, k) for k in keys), build or cls)


def _with_fold(cls: type, *fields: Any) -> Any:
    """The last field tells apart the two times that an hour occurs when clocks go back."""
    return cls(*fields[:-1], fold=fields[-1])


def _timestamp(ticks: int, unit: str, zone: dt.tzinfo | None) -> Any:
    value = pd.Timestamp(np.array(ticks, f"datetime64[{unit}]")[()])
    return value if zone is None else value.tz_localize("UTC").tz_convert(zone)


def _timezone(offset: dt.timedelta, name: str) -> dt.timezone:
    unnamed = dt.timezone(offset)
    return unnamed if unnamed.tzname(None) == name else dt.timezone(offset, name)


def _pytz_zone(key: str, period: tuple[Any, ...]) -> Any:
    """pandas 2 gives its times such zones. `period` tells summer time from winter time."""
    try:
        return importlib.import_module("pytz").unpickler(key, *period)  # It only looks them up.
    except ModuleNotFoundError as error:
        raise missing_dependency("A time zone of this model", error) from error


_DATE = ("year", "month", "day")
_TIME = ("hour", "minute", "second", "microsecond", "tzinfo", "fold")

COMPOUNDS = {
    "complex": _of_attributes(complex, "real", "imag"),
    "fraction": _of_attributes(Fraction, "numerator", "denominator"),
    "decimal": Compound(Decimal, ("text",), lambda value: (str(value),), Decimal),
    "slice": _of_attributes(slice, "start", "stop", "step"),
    "date": _of_attributes(dt.date, *_DATE),
    "time": _of_attributes(dt.time, *_TIME, build=partial(_with_fold, dt.time)),
    "datetime": _of_attributes(dt.datetime, *_DATE, *_TIME, build=partial(_with_fold, dt.datetime)),
    "timedelta": _of_attributes(dt.timedelta, "days", "seconds", "microseconds"),
    "timezone": Compound(
        dt.timezone,
        ("offset", "name"),
        lambda zone: (zone.utcoffset(None), zone.tzname(None)),
        _timezone,
    ),
    "zone_info": _of_attributes(ZoneInfo, "key"),
    "pytz_zone": Compound(
        None, ("key", "period"), lambda zone: (zone.zone, zone.__reduce__()[1][1:]), _pytz_zone
    ),
    "pandas_timestamp": Compound(
        pd.Timestamp,
        ("ticks", "unit", "tzinfo"),
        lambda value: (int(value.asm8.view(np.int64)), value.unit, value.tzinfo),
        _timestamp,
    ),
    "pandas_timedelta": Compound(
        pd.Timedelta,
        ("ticks", "unit"),
        lambda value: (int(value.asm8.view(np.int64)), value.unit),
        lambda ticks, unit: pd.Timedelta(np.timedelta64(ticks, unit)),
    ),
    "pandas_period": _of_attributes(
        pd.Period, "ordinal", "freqstr", build=lambda at, step: pd.Period(ordinal=at, freq=step)
    ),
    "pandas_interval": _of_attributes(pd.Interval, "left", "right", "closed"),
    "pandas_na": _of_attributes(type(pd.NA), build=lambda: pd.NA),
    "pandas_nat": _of_attributes(type(pd.NaT), build=lambda: pd.NaT),
}
_TAGS = {compound.cls: tag for tag, compound in COMPOUNDS.items()}


def compound_tag(value: object) -> str | None:
    if type(value).__module__.partition(".")[0] == "pytz" and getattr(value, "zone", None):
        return "pytz_zone"
    return _TAGS.get(type(value))
