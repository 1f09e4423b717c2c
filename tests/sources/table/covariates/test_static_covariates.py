"""Selection, encoding and joining of static and categorical covariates. All data is simulated."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.table import TableSchema, read_inference_table

SITES = {"007": "North", "7": "south", "NA": "north ", "P2": "South", "P10": "east", "Süd 1": "east", "west": "north"}


@pytest.fixture
def sited_pumps(pumps):
    return pumps.assign(site=pumps["pump"].map(SITES), rated=np.where(pumps["pump"].str.len() > 2, 255, 55))


def simulate_lifetimes(seed, unit_count=1500, shape=1.5, scale=4000):
    """Return lifetimes with random censoring, and the variables from which covariates are derived."""
    generator = np.random.default_rng(seed)
    is_defective = generator.random(unit_count) < 0.06
    load = generator.uniform(0, 1, unit_count)
    follow_up = generator.uniform(300, 1000, unit_count)
    lifetime = scale * generator.weibull(shape, unit_count) * np.exp(-load) * np.where(is_defective, 150 / scale, 1)
    end_age = np.minimum(lifetime, follow_up)
    failed = lifetime < follow_up
    table = pd.DataFrame({"pump": range(unit_count), "hours": end_age, "failed": failed})
    return SimpleNamespace(**locals(), noise=generator.normal(size=unit_count), uniform=generator.random(unit_count))


KNOWN_IN_ADVANCE = {
    "defective batch": lambda units: np.where(units.is_defective, "B", "A"),
    "one of many batches": lambda units: np.where(units.is_defective, 0, 1 + (units.uniform * 12).astype(int)),
    "load": lambda units: units.load,
    "generation": lambda units: np.where(units.follow_up > 600, "old", "new"),
    "year made": lambda units: 2020 - units.follow_up // 100,
    "noise": lambda units: units.noise,
    "sparse indicator": lambda units: np.where(units.uniform < 0.3, "x", None),
    "with missing values": lambda units: np.where(units.uniform < 0.3, np.nan, units.load),
}
KNOWN_AFTERWARDS = {
    "life in years": lambda units: units.end_age / 8760,
    "life, rounded": lambda units: (units.end_age / 150).round(),
    "logarithm of the life": lambda units: np.log(units.end_age),
    "total output": lambda units: units.end_age * (1 + 0.1 * units.noise),
    "mode": lambda units: np.where(units.failed, np.where(units.uniform < 0.5, "seal", "shaft"), None),
    "one mode, with typing errors": lambda units: (
        (units.failed & (units.uniform < 0.3)) | (units.uniform > 0.999)
    ).astype(int),
    "cost": lambda units: np.where(units.failed & (units.uniform < 0.6), 100 + units.noise, 0),
    "score at the end": lambda units: units.noise + 6 * units.failed,
    "current location": lambda units: np.where(units.failed, "depot", np.where(units.uniform < 0.5, "north", "south")),
    "removed": lambda units: units.failed | (units.uniform < 0.05),
    "tag": lambda units: [f"T{index}" for index in range(units.unit_count)],
    "number": lambda units: units.generator.permutation(units.unit_count) * 7,
    "day made": lambda units: (pd.Timestamp("2020-01-01") + pd.to_timedelta(units.follow_up // 100, "D")).strftime(
        "%d/%m/%Y"
    ),
}


@pytest.mark.parametrize(("seed", "shape"), [(0, 0.7), (1, 1), (2, 1.5), (3, 3)])
def test_covariates_known_in_advance_are_kept_and_leaks_are_excluded(load_table, seed, shape):
    fleet = simulate_lifetimes(seed, shape=shape, scale=6000 if shape < 2 else 2000)
    covariates = {
        f"c{index}": (name, make(fleet))
        for index, (name, make) in enumerate((KNOWN_IN_ADVANCE | KNOWN_AFTERWARDS).items())
    }
    dataset = load_table(fleet.table.assign(**{key: values for key, (_, values) in covariates.items()}))
    assert {covariates[key][0] for key in dataset.fleet.columns} == set(KNOWN_IN_ADVANCE)
    assert dataset.fleet.static_covariates == dataset.fleet.columns


def test_strong_predictors_are_kept_when_most_units_fail(load_table):
    fleet = simulate_lifetimes(0, unit_count=3000, shape=0.7, scale=600)
    assert load_table(
        fleet.table.assign(bad=fleet.is_defective, score=fleet.noise + 8 * fleet.failed)
    ).fleet.columns == ("bad",)
    lifetime = 1000 * np.exp(0.05 * fleet.noise - 3 * (fleet.load > 0.7) * fleet.load)
    assert load_table(
        fleet.table.assign(hours=lifetime.clip(max=700), failed=lifetime < 700, load=fleet.load)
    ).fleet.columns == ("load",)


def test_outcome_name_is_excluded_unless_kept(load_table):
    fleet = simulate_lifetimes(0)
    table = fleet.table.assign(failed=True, RemovalReason=fleet.uniform < 0.5, prior_failures=fleet.noise > 0)
    assert load_table(table).fleet.columns == ("prior_failures",)
    assert load_table(table, keep="removal reason").fleet.columns == ("prior_failures", "RemovalReason")


def test_static_text_is_encoded_as_category(sited_pumps, load_table):
    dataset = load_table(sited_pumps.assign(site=sited_pumps["site"].where(sited_pumps["hours"] < 30)))
    fleet = dataset.fleet
    assert fleet.static_covariates == ("rated", "site")
    assert fleet.category_levels == {"site": ["east", "north", "south"]}
    np.testing.assert_array_equal(fleet.get_column("site"), np.array([1, 2, 1, 2, 0, 0, 1, np.nan])[fleet.unit_index])
    np.testing.assert_array_equal(fleet.get_column("rated"), sited_pumps["rated"])
    assert dataset.table_schema["static_covariates"] == ["rated", "site"]
    assert dataset.table_schema["category_levels"] == fleet.category_levels


def test_constant_condition_is_static_covariate(sited_pumps, load_table):
    assert load_table(sited_pumps, conditions="site").fleet.static_covariates == (
        "rated",
        "site=east",
        "site=north",
        "site=south",
    )


def test_only_fifty_most_frequent_levels_are_encoded(load_table):
    model = np.r_[np.arange(1490) % 50, 50:60]
    fleet = load_table(simulate_lifetimes(0).table.assign(model=[f"m{index}" for index in model])).fleet
    assert fleet.category_levels["model"] == [f"m{index}" for index in range(50)]
    np.testing.assert_array_equal(fleet.readings[fleet.last_row, 0], np.where(model < 50, model, np.nan))


def test_inference_encodes_categories_as_in_training(sited_pumps, load_table):
    schema = TableSchema(**load_table(sited_pumps).table_schema)
    later = (
        sited_pumps[sited_pumps["pump"].isin(["7", "P10"])]
        .replace({"site": {"east": "moon"}})
        .astype({"site": "category"})
    )
    dataset = read_inference_table(later, schema)
    np.testing.assert_array_equal(dataset.fleet.get_column("site")[dataset.fleet.last_row], [2, np.nan])
    assert dataset.fleet.static_covariates == ("rated", "site")
    assert dataset.fleet.category_levels == schema.category_levels
    assert any("moon" in note for note in dataset.notes)


@pytest.mark.parametrize("columns", [[], ["tilt", "rated"]])
def test_inference_requires_only_schema_columns(sited_pumps, load_table, columns):
    schema = TableSchema(**load_table(sited_pumps).table_schema | {"columns": columns})
    fleet = read_inference_table(sited_pumps[["pump", "hours", *columns]], schema).fleet
    assert fleet.columns == tuple(columns)
    assert fleet.static_covariates == tuple(columns[1:])
    assert fleet.category_levels == {}
    np.testing.assert_array_equal(fleet.readings, sited_pumps[columns])


def test_sparse_codes_are_kept_and_outcome_labels_are_excluded(pumps, load_table, write_csv):
    remaining_rows = pumps.groupby("pump").cumcount(ascending=False)
    has_failed = pumps.groupby("pump")["failed"].transform("max")
    is_rare = pumps.index % 67 == 20
    table = pumps.assign(
        code=np.where(is_rare, "E12", None),
        alarm=np.where(is_rare, 1, np.nan),
        state=np.where(pumps["tilt"] > 0, "idle", "on"),
        a=np.where(pumps["failed"], "dead", np.where(pumps["tilt"] > 0, "idle", "on")),
        b=np.array(["critical", "warning", "ok"])[np.digitize(remaining_rows, [5, 15])],
        c=np.where(has_failed & (remaining_rows < 3), np.where(pumps["pump"].str.len() > 2, "seal", "shaft"), None),
        d=pumps["flow"].where(remaining_rows == 0),
        e=np.where(remaining_rows == 0, np.where(pumps["tilt"] > 0, "worn", "sound"), None),
        f=[f"remark {index}" if index % 11 == 0 else None for index in pumps.index],
    )
    dataset = load_table(write_csv(table))
    fleet = dataset.fleet
    assert fleet.columns == ("alarm", "code", "flow", "oil temp", "state", "tilt")
    assert fleet.static_covariates == ()
    np.testing.assert_array_equal(fleet.get_column("code"), np.where(is_rare, 0, np.nan))
    np.testing.assert_array_equal(
        read_inference_table(table, TableSchema(**dataset.table_schema)).fleet.readings, fleet.readings
    )


def test_static_table_is_joined_by_unit(sited_pumps, pumps, load_table, write_csv, assert_same_fleet):
    static_table = (
        sited_pumps.groupby("pump", as_index=False)[["site", "rated"]].first().rename(columns={"pump": "Asset"})
    )
    path = write_csv(static_table[::-1].replace("west", "WEST").to_csv(index=False, sep=";"))
    dataset = load_table(pumps, attributes=path)
    assert_same_fleet(dataset, load_table(sited_pumps))
    schema = TableSchema(**dataset.table_schema)
    later = read_inference_table(pumps, schema, attributes=static_table[static_table["Asset"] != "P2"])
    assert np.isnan(later.fleet.get_column("rated")[later.fleet.first_row]).tolist() == [
        name == "P2" for name in later.fleet.names
    ]
    assert any("no row" in note and "P2" in note for note in later.notes)
    with pytest.raises(InputError, match=r'no column "rated", "site".* attributes='):
        read_inference_table(pumps, schema)
    with pytest.raises(InputError, match="names none of the units"):
        load_table(pumps, attributes=write_csv(static_table.assign(Asset="Z" + static_table["Asset"])))
    with pytest.raises(InputError, match=r"different rows for unit .* one row per unit"):
        load_table(pumps, attributes=write_csv(pd.concat([static_table, static_table.assign(rated=1)])))
