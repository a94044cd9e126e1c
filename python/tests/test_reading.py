"""Workbooks, Parquet files and DataFrames, as pandas, pyarrow and openpyxl make them."""

import uuid
import zipfile
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import verfed
from openpyxl.styles.numbers import BUILTIN_FORMATS
from pyarrow import parquet

pytestmark = pytest.mark.filterwarnings("ignore::verfed.VerfedWarning")


@pytest.fixture
def read(job):
    """Gives the lines that `align` writes for the bank's table, sorted and without their pseudonyms."""

    def read(bank, shop="id\n1\n2\n3\n", **private):
        Path("shop.csv").write_text(shop)
        job["parties"]["bank"]["private"].update(private)
        job["parties"]["shop"]["private"]["id"] = private.get("id", "id")
        verfed.align(job, {"bank": bank, "shop": "shop.csv"}, out="out", force=True, quiet=True)
        header, *rows = (
            line.partition(",")[2] for line in Path("out/bank/aligned.csv").read_text().splitlines()
        )
        return [header, *sorted(rows)]

    return read


def workbook(rows, merge=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    book.save("bank.xlsx")
    return book


def rewrite(part, old, new):
    """Puts into the workbook what only a spreadsheet would write."""
    with zipfile.ZipFile("bank.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert old in parts[part]
    with zipfile.ZipFile("bank.xlsx", "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text.replace(old, new) if name == part else text)


def test_a_workbooks_number_is_an_id_up_to_15_digits(read):
    workbook([["id"], [999_999_999_999_999]])
    assert read("bank.xlsx", "id\n999999999999999\n") == ["id", "999999999999999"]
    workbook([["id"], [1], [6_222_021_234_567_891]])
    with pytest.raises(verfed.InputError, match="row 3, column `id`: .* has rounded"):
        read("bank.xlsx")


def test_a_date_in_an_id_matches_its_text(read):
    shop, key = "id,day\n1,2024-03-31\n1,2024-03-30\n", ["id", "day"]
    frame = pd.DataFrame({"id": [1], "day": pd.to_datetime(["2024-03-31"])})
    assert read(frame, shop, id=key)[1:] == ["1,2024-03-31T00:00:00"]
    zoned = frame.assign(day=frame.day.dt.tz_localize("Asia/Shanghai"))
    assert read(zoned, shop, id=key)[1:] == ["1,2024-03-31T00:00:00+08:00"]

    book = workbook([key, [1, date(2024, 3, 31)]])
    book.active["B2"].number_format = BUILTIN_FORMATS[15]
    book.save("bank.xlsx")
    rewrite("xl/styles.xml", 'numFmtId="15"', 'numFmtId="31"')
    assert read("bank.xlsx", shop, id=key)[1:] == ["1,2024-03-31"]


@pytest.mark.parametrize("store_schema", [True, False])
def test_a_uuid_is_its_usual_text(read, store_schema):
    text = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
    table = pa.table({"id": pa.array([uuid.UUID(text).bytes], pa.uuid())})
    parquet.write_table(table, "bank.parquet", store_schema=store_schema)
    assert read("bank.parquet", f"id\n{text}\n") == read(table, f"id\n{text}\n") == ["id", text]


def test_a_range_index_is_the_id(read):
    frame = pd.DataFrame({"x": range(3000)}, index=pd.RangeIndex(10, 6010, 2, name="id"))
    frame.to_parquet("bank.parquet")
    assert parquet.read_schema("bank.parquet").names == ["x"]
    assert read("bank.parquet", "id\n11\n12\n6008\n") == ["x,id", "1,12", "2999,6008"]


def test_a_header_of_two_rows_gives_joined_names(read):
    columns = pd.MultiIndex.from_product([["pay", "debt"], ["min", "max"]])
    frame = pd.DataFrame([[2, 3, 4, 5]], pd.Index([1], name="id"), columns)
    expected = ["id,pay.min,pay.max,debt.min,debt.max", "1,2,3,4,5"]
    frame.to_csv("bank.csv")
    frame.to_excel("bank.xlsx", engine="openpyxl")
    assert read("bank.csv") == read("bank.xlsx") == read(frame) == expected
    rows = [["id", "pay", None, "debt"], [None, "min", "max", "min", "max"], [1, 2, 3, 4, 5]]
    workbook(rows, merge=["A1:A2", "B1:C1", "D1:E1"])
    assert read("bank.xlsx") == expected
    workbook([["March", None, None, "Printed by Ann"], ["id", "x"], [1, 2]])
    assert read("bank.xlsx") == ["id,x", "1,2"]


def test_a_cell_that_is_merged_downwards_is_in_each_row(read):
    frame = pd.DataFrame({"area": ["north", "north", "south"], "id": [1, 2, 3], "x": [5, None, 7]})
    frame.set_index(["area", "id"]).to_excel("bank.xlsx", engine="openpyxl")
    assert read("bank.xlsx") == ["area,id,x", "north,1,5", "north,2,", "south,3,7"]


def test_a_formula_needs_a_saved_result_unless_it_is_not_used(read):
    workbook([["id", "x"], [1, 5], ["Total", "=SUM(B2:B2)"]])
    assert read("bank.xlsx") == ["id,x", "1,5"]
    for engine in ["xlsxwriter", "openpyxl"]:
        pd.DataFrame({"id": [1, 2], "x": [5, "=B2*2"]}).to_excel("bank.xlsx", index=False, engine=engine)
        with pytest.raises(verfed.InputError, match="the formula in cell B3 has no saved result"):
            read("bank.xlsx")
    assert read("bank.xlsx", drop="x") == ["id,x", "1,5", "2,"]
    with pd.ExcelWriter("bank.xlsx", engine="xlsxwriter") as writer:
        pd.DataFrame({"id": [1, 2], "x": [5, 0]}).to_excel(writer, index=False)
        writer.book.worksheets()[0].write_formula("B3", "=B2*2", None, 10)
    assert read("bank.xlsx", drop=[]) == ["id,x", "1,5", "2,10"]


def test_a_new_kind_of_error_matters_only_on_the_tables_sheet(read):
    book = workbook([["id", "x"], [1, "#REF!"]])
    book.create_sheet("Pivot").append(["#REF!"])
    book.save("bank.xlsx")
    rewrite("xl/worksheets/sheet2.xml", "#REF!", "#SPILL!")
    assert read("bank.xlsx") == ["id,x", "1,#REF!"]
    rewrite("xl/worksheets/sheet1.xml", "#REF!", "#SPILL!")
    with pytest.raises(verfed.InputError, match="row 2 or the next holds the error `#SPILL!`"):
        read("bank.xlsx")


def test_parquets_types_give_their_values(read):
    moment = pd.Timestamp("2024-07-01 08:30", tz="Europe/Berlin")
    columns = {
        "id": pa.array([Decimal(1)], pa.decimal128(38, 0)),
        "at": [moment],
        "utc": [moment.tz_convert("UTC")],
        "wait": [timedelta(days=1, milliseconds=500)],
        "ratio": pa.array([0.1], pa.float32()),
        "price": [Decimal("-0.50")],
        "code": pa.array([42]).dictionary_encode(),
    }
    parquet.write_table(pa.table(columns), "bank.parquet")
    assert read("bank.parquet")[1] == "1,2024-07-01T08:30:00+02:00,2024-07-01T06:30:00Z,86400.5,0.1,-0.50,42"


def test_a_dataframe_may_have_mixed_sparse_and_repeated_columns(read):
    columns = {
        "id": [1, "2"],
        "mixed": [1.5, "high"],
        "sparse": pd.arrays.SparseArray([0, 7]),
        "band": pd.cut([1, 7], [0, 5, 10]),
        "month": pd.period_range("2024-03", periods=2, freq="M"),
    }
    frame = pd.DataFrame(columns)
    rows = ['1,1.5,0,"(0, 5]",2024-03', '2,high,7,"(5, 10]",2024-04']
    assert read(pd.concat([frame, frame.id], axis=1)) == [",".join(columns), *rows]


def test_durations_train_as_numbers_and_a_dropped_column_is_never_parsed(job):
    random = np.random.default_rng(0)
    days = random.integers(0, 90, 300)
    bank = pd.DataFrame(
        {"id": range(300), "a": random.normal(size=300), "y": days + random.normal(0, 20, 300) > 45}
    )
    plain = pd.DataFrame({"id": range(300), "wait": days * 86400})
    expected = verfed.train(job, {"bank": bank, "shop": plain}, quiet=True).table("scores")

    lists = [[1.0] * (row % 3 + 1) for row in range(300)]
    shop = plain.assign(wait=pd.to_timedelta(days, "D"), basket=lists, extra=[{"a": 1}] * 300)
    shop.assign(at=pd.Timestamp("2024-03-31", tz="UTC")).to_parquet("shop.parquet")
    job["parties"]["shop"]["private"]["drop"] = ["basket", "extra", "at"]
    assert (
        verfed.train(job, {"bank": bank, "shop": "shop.parquet"}, quiet=True).table("scores").equals(expected)
    )
    aligned = (
        verfed.align(job, {"bank": bank, "shop": "shop.parquet"}, quiet=True).of("shop").table("aligned")
    )
    assert list(aligned) == ["pseudo_id", "id", "wait", "at"]


def test_a_partitioned_data_set_is_one_table(read):
    frame = pd.DataFrame({"id": [1, 2, 3], "x": [0.5, None, 2], "area": ["São Paulo", "a=b", "São Paulo"]})
    frame.to_parquet("parts", partition_cols=["area"])
    assert read("parts") == ["id,x,area", "1,0.5,São Paulo", "2,,a=b", "3,2,São Paulo"]


def test_a_page_that_fails_its_checksum_is_refused(read):
    table, value = pa.table({"id": [1], "x": [1234.5]}), np.float64(1234.5).tobytes()
    parquet.write_table(
        table, "bank.parquet", compression="none", write_page_checksum=True, write_statistics=False
    )
    assert read("bank.parquet") == ["id,x", "1,1234.5"]
    file = Path("bank.parquet")
    file.write_bytes(file.read_bytes().replace(value, bytes([value[0] ^ 1]) + value[1:]))
    with pytest.raises(verfed.InputError, match="cannot read bank.parquet: .*checksum"):
        read("bank.parquet")


@pytest.fixture
def scores(job):
    """Trains with `column` as the shop's one column, and gives the held-out probabilities."""
    random = np.random.default_rng(0)
    y = random.logistic(size=600) + 2 * (np.arange(600) % 3 == 1) > 1
    bank = pd.DataFrame({"id": range(600), "a": random.normal(size=600), "y": y})

    def scores(column, **private):
        parquet.write_table(pa.table({"id": range(600), "x": column}), "shop.parquet")
        job["parties"]["shop"]["private"] = {"id": "id", **private}
        result = verfed.train(job, {"bank": bank, "shop": "shop.parquet"}, quiet=True)
        return list(result.table("scores")["probability"])

    return scores


def test_a_dictionary_type_is_a_category_and_a_dictionary_page_is_not(scores):
    numbers = [10, 20, 30] * 200
    as_levels = scores(["a", "b", "c"] * 200)
    assert scores(pa.array(numbers).dictionary_encode()) == pytest.approx(as_levels, abs=1e-6)
    as_numbers = scores(numbers)
    assert "RLE_DICTIONARY" in parquet.read_metadata("shop.parquet").row_group(0).column(1).encodings
    assert as_numbers == scores([str(number) for number in numbers]) != pytest.approx(as_levels, abs=0.01)


def test_na_beside_parquets_nulls_is_a_level(scores):
    assert scores(["EU", "NA", None] * 200) == pytest.approx(scores(["a", "b", "c"] * 200), abs=1e-6)


def test_a_decimal_is_missing_by_its_value_and_text_follows_the_decimal_mark(scores):
    expected = scores([1.5, 4.954, None] * 200)
    decimals = [Decimal("1.500"), Decimal("4.954"), Decimal("-999.000")] * 200
    assert scores(decimals, missing=[-999]) == expected
    assert scores(["1,500", "4,954", None] * 200, decimal=",") == expected


@pytest.mark.parametrize("file", ["shop.parquet", "shop.xlsx", "shop.csv"])
def test_dates_are_left_out_in_every_format(job, file):
    random = np.random.default_rng(0)
    bank = pd.DataFrame({"id": range(300), "a": random.normal(size=300), "y": np.arange(300) % 2})
    moments = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(300) % 5, "D")
    shop = pd.DataFrame({"id": range(300), "x": random.normal(size=300), "at": moments, "day": moments.date})
    {"shop.parquet": shop.to_parquet, "shop.xlsx": shop.to_excel, "shop.csv": shop.to_csv}[file](
        file, index=False
    )
    features = verfed.train(job, {"bank": bank, "shop": file}, quiet=True).of("shop").table("features")
    assert ["date" in str(reason) for reason in features["reason"]] == [False, True, True]
