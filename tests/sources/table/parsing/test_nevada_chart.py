"""Nevada charts of warranty returns, as people type them."""

import io

import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.table import Table, TableSchema, read_inference_table

CHART = "Month,Shipped,Dec,Jan,Feb\nNov,1000,3,5,8\nDec,1200,,4,6\nJan,900,,,2\n"
# (interval start, end age, failed, count)
EXPECTED_ROWS = sorted(
    [(0, 1, True, count) for count in (3, 4, 2)]
    + [(1, 2, True, 5), (1, 2, True, 6), (2, 3, True, 8)]
    + [(3, 3, False, 984), (2, 2, False, 1190), (1, 1, False, 898)]
)
EQUIVALENT_CHARTS = {
    "month names": CHART,
    "title, dashes and totals": (
        "Warranty returns 2024\n\nShip month,Qty,Dec-23,Jan-24,Feb-24,Total\n"
        'Nov-23,"1,000",3,5,8,16\nDec-23,"1,200",-,4,6,10\nJan-24,900,-,-,2,2\nTotal,"3,100",3,9,16,28\nSource: ERP\n'
    ),
    "zeros and an empty diagonal": (
        "period,sold,2023-11,2023-12,2024-01,2024-02\n2023-11,1000,0,3,5,8\n2023-12,1200,0,0,4,6\n2024-01,900,0,0,0,2\n"
    ),
    "dates": (
        "date;units;01/12/2023;01/01/2024;01/02/2024\n01/11/2023;1.000;3;5;8\n01/12/2023;1.200;;4;6\n01/01/2024;900;;;2\n"
    ),
    "returns in the shipping month": "Month,Shipped,Nov,Dec,Jan\nNov,1000,3,5,8\nDec,1200,,4,6\nJan,900,,,2\n",
    "period numbers": "month,shipped,2,3,4\n1,1000,3,5,8\n2,1200,,4,6\n3,900,,,2\n",
    "numbers beside month names": "Month,Shipped,1,2,3\nNov,1000,3,5,8\nDec,1200,,4,6\nJan,900,,,2\n",
    "ages": "Month,Shipped,1,2,3\nNov 2023,1000,3,5,8\nDec 2023,1200,4,6,\nJan 2024,900,2,,\n",
    "ages from 0, with zeros": "Month,Shipped,M0,M1,M2\nNov,1000,3,5,8\nDec,1200,4,6,0\nJan,900,2,0,0\n",
    "ages of named lots": "Lot,Size,Month 1,Month 2,Month 3\nX,1000,3,5,8\nY,1200,4,6,\nZ,900,2,,\n",
    "ages and a misspelt month": "Month,Shipped,1,2,3\nNov,1000,3,5,8\nDez,1200,4,6,\nJan,900,2,,\n",
    "newest first": "Month,Shipped,Dec,Jan,Feb\nJan,900,,,2\nDec,1200,,4,6\nNov,1000,3,5,8\n",
    "newest column first": "Month,Shipped,Feb,Jan,Dec\nNov,1000,8,5,3\nDec,1200,6,4,\nJan,900,2,,\n",
    "tabs": "Month,Qty,Dec 23,Jan 24,Feb 24\nNov 23,1000,3,5,8\nDec 23,1200,,4,6\nJan 24,900,,,2\n".replace(",", "\t"),
    "future months": "Month,Shipped,Dec,Jan,Feb,Mar\nNov,1000,3,5,8,\nDec,1200,,4,6,\nJan,900,,,2,\n,3100,3,9,16,\n",
    "header of two rows": "Month,Shipped,Returns,,\n,,Dec,Jan,Feb\nNov,1000,3,5,8\nDec,1200,,4,6\nJan,900,,,2\n",
    "quantity first": "Quantity,Month,Dec,Jan,Feb\n1000,Nov,3,5,8\n1200,Dec,,4,6\n900,Jan,,,2\n",
    "cumulative": "Cumulative returns\nMonth,Shipped,Dec,Jan,Feb\nNov,1000,3,8,16\nDec,1200,,4,10\nJan,900,,,2\n",
}


def list_rows(dataset):
    fleet = dataset.fleet
    return sorted(zip(fleet.interval_start, fleet.end_age, fleet.failed, fleet.counts, strict=True))


@pytest.mark.parametrize("name", EQUIVALENT_CHARTS)
def test_chart_gives_counted_intervals(write_csv, name):
    dataset = Table.read(write_csv(EQUIVALENT_CHARTS[name]), {})
    assert list_rows(dataset) == EXPECTED_ROWS
    assert dataset.fleet.time_unit == "months"


@pytest.mark.parametrize(
    ("labels", "time_unit"),
    [
        (["Q4 2023", "Q1 2024", "Q2 2024", "Q3 2024"], "quarters"),
        (["2020", "2021", "2022", "2023"], "years"),
        (["2023-W52", "2024-W01", "2024-W02", "2024-W03"], "weeks"),
        (["12/25/2023", "1/1/2024", "1/8/2024", "1/15/2024"], "weeks"),
        (["45231", "45261", "45292", "45323"], "months"),
        (["202311", "202312", "202401", "202402"], "months"),
        (["30 Nov 2023", "31 Dec 2023", "31 Jan 2024", "29 Feb 2024"], "months"),
    ],
)
def test_labels_give_time_unit(write_csv, labels, time_unit):
    chart = ",Shipped,{1},{2},{3}\n{0},1000,3,5,8\n{1},1200,,4,6\n{2},900,,,2\n".format(*labels)
    dataset = Table.read(write_csv(chart), {})
    assert list_rows(dataset) == EXPECTED_ROWS
    assert dataset.fleet.time_unit == time_unit


def test_chart_may_be_dataframe_or_workbook(tmp_path):
    months = pd.date_range("2023-11-01", periods=4, freq="MS")
    frame = pd.read_csv(io.StringIO(CHART), index_col=0).set_axis(months[:3]).set_axis(["Shipped", *months[1:]], axis=1)
    frame.to_excel(tmp_path / "chart.xlsx", startrow=2, startcol=1)
    for source in (frame, frame.rename_axis("Month"), tmp_path / "chart.xlsx"):
        assert list_rows(Table.read(source, {})) == EXPECTED_ROWS


@pytest.mark.parametrize(("header", "second_row"), [("Jan,Feb", ",2"), ("1,2", "2,")])
def test_text_column_is_attribute(write_csv, header, second_row):
    rows = "".join(f"{plant},Dec,100,1,3\n{plant},Jan,100,{second_row}\n" for plant in "AB")
    fleet = Table.read(write_csv(f"Plant,Month,Shipped,{header}\n{rows}"), {}).fleet
    assert fleet.columns == ("Plant",)
    assert sorted(fleet.end_age[~fleet.failed]) == [1, 1, 2, 2]


def test_prediction_has_survivors_of_each_shipment(write_csv):
    schema = TableSchema(**Table.read(write_csv(CHART), {}).table_schema)
    fleet = read_inference_table(write_csv(CHART + "Feb,500,,,\n"), schema).fleet
    rows = set(zip(fleet.names, fleet.end_age, fleet.counts, strict=True))
    assert rows == {("Nov", 3, 984), ("Dec", 2, 1190), ("Jan", 1, 898), ("Feb", 0, 500)}
    assert not fleet.failed.any()
    assert read_inference_table(pd.DataFrame({"months": [4]}), schema).fleet.end_age.tolist() == [4]


@pytest.mark.parametrize(
    ("chart", "message"),
    [
        (CHART.replace("1000", "10"), r'Row 2 .*"Nov".* "8" in "Feb", which brings its returns to 16, of 10'),
        (CHART.replace("900,,", "900,1,"), r'Row 4 .*"Jan".* "1" in "Dec", which is before the shipment'),
        (CHART.replace(",5,", ",five,"), r'Row 2 .* "five" in "Jan", where a whole number'),
        (CHART.replace(",5,", ",-5,"), r'Row 2 .* "-5" in "Jan"'),
        (CHART.replace("1200", ""), r'Row 3 .* nothing in "Shipped"'),
        (CHART.replace("\nDec", "\nDez"), r'Row 3 .* "Dez" in "Month"'),
        (CHART.replace("Feb", "Mar"), r'between its columns "Jan" and "Mar"'),
        (CHART.replace("Nov", "Sep"), r'Row 2 .* begin only in "Dec"'),
    ],
)
def test_inconsistent_chart_is_rejected_with_its_cell(write_csv, chart, message):
    with pytest.raises(InputError, match=message):
        Table.read(write_csv(chart), {})


def test_ambiguous_numbered_columns_need_option(write_csv):
    path = write_csv("period,shipped,1,2,3\n1,100,1,2,3\n2,100,0,4,0\n3,100,0,0,0\n")
    with pytest.raises(InputError, match=r"data\.nevada=calendar or data\.nevada=age"):
        Table.read(path, {})
    failure_ages = {}
    for meaning in ("calendar", "age"):
        fleet = Table.read(path, {"nevada": meaning}).fleet
        failure_ages[meaning] = fleet.end_age[fleet.failed & (fleet.counts == 4)].tolist()
    assert failure_ages == {"calendar": [1], "age": [2]}


def test_numbered_sensors_are_no_chart(write_csv):
    with pytest.raises(InputError, match=r"data\.time"):
        Table.read(write_csv("unit,count,s1,s2\nA,100,1,2\nB,100,3,4\n"), {"failed": True})
