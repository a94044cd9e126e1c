import os
import re
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import verfed
import verfed.spark
from pyarrow import fs
from pyspark.sql import SparkSession
from verfed import _scratch

# With the bank's `memory`, these make three buckets.
BANK, SHOP = range(25_000), range(20_000, 32_000)


@pytest.fixture(scope="module")
def spark():
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master("local[2]").config("spark.driver.host", "127.0.0.1")
    session = (
        builder.config("spark.ui.enabled", False)
        .config("spark.sql.shuffle.partitions", 4)
        .config("spark.sql.adaptive.enabled", False)
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture
def mounted(spark):
    """Gives Spark, under a URI of the test's choice, a file system that is really the folder `mounted`."""
    Path("mounted").mkdir()
    names = []

    def mount(scheme, **settings):
        settings[f"fs.{scheme}.impl"] = "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme"
        settings[f"fs.{scheme}.impl.disable.cache"] = "true"
        settings["fs.viewfs.mounttable.bucket.linkFallback"] = Path("mounted").absolute().as_uri()
        settings["fs.viewfs.overload.scheme.target.file.impl"] = "org.apache.hadoop.fs.LocalFileSystem"
        for name, value in settings.items():
            spark.conf.set(name, value)
            names.append(name)

    yield mount
    for name in names:
        spark.conf.unset(name)


@pytest.fixture
def shop(deployed, command):
    def start(ids):
        pd.DataFrame({"id": ids}).to_csv("shop.csv", index=False)
        return command("align job.toml --as shop")

    return start


def frame(spark, ids):
    return spark.range(ids.start, ids.stop, numPartitions=2).selectExpr("id", "id * 2 as twice")


def test_spark_and_the_command_find_the_same_rows_in_the_same_order(spark, deployed, shop, mounted):
    partner = shop(SHOP)
    mounted("other", **{"fs.defaultFS": "other://bucket"})
    without_id = spark.createDataFrame([(None, 0)], "id long, twice long")
    extra = ["'Leeds' as `address.city`", "interval 3 months as term", "1 as key"]
    bank = frame(spark, BANK).union(without_id).selectExpr("*", *extra)
    with pytest.warns(verfed.VerfedWarning, match="1 row left out for an empty id"):
        common = verfed.spark.align(bank, deployed, party="bank", path="common")
    assert partner.wait() == 0 and common.columns == ["pseudo_id", *bank.columns]
    assert len(list(Path("common").glob("*.parquet"))) == 4 and not list(Path("mounted").iterdir())
    own, theirs = pd.read_parquet("common"), pd.read_csv("out/align/shop/aligned.csv")
    assert own[["pseudo_id", "id"]].equals(theirs) and (own.twice == 2 * own.id).all()
    assert common.select("pseudo_id", "id").toPandas().equals(theirs)
    assert sorted(own.id) == sorted(set(BANK) & set(SHOP)) and set(own["address.city"]) == {"Leeds"}
    assert not list(Path().glob("*.scratch"))


def test_both_parties_may_use_spark(spark, deployed):
    def align(party, ids):
        return verfed.spark.align(frame(spark, ids), deployed, party=party, path=party).toPandas()

    with ThreadPoolExecutor() as pool:
        bank, shop = pool.map(align, ["bank", "shop"], [range(100), range(97, 200)])
    assert bank.equals(shop) and sorted(bank.id) == [97, 98, 99]


def test_no_common_id_is_an_error_that_writes_nothing(spark, deployed, shop):
    partner = shop(range(100, 200))
    with pytest.raises(verfed.InputError, match="no id in common"):
        verfed.spark.align(frame(spark, range(100)), deployed, party="bank", path="common")
    assert partner.wait() == 2 and not Path("common").exists()


def test_repeated_ids_are_refused(spark, deployed):
    with pytest.raises(verfed.InputError, match="2 rows of the DataFrame repeat an id"):
        verfed.spark.align(
            frame(spark, range(5)).union(frame(spark, range(2))), deployed, party="bank", path="common"
        )


def test_damaged_ids_are_refused_as_in_a_file(spark, deployed):
    for ids, cause in [
        ("float(id + 16777216)", "`16777216` is an id that a floating-point number has rounded"),
        ("114590123456789000 + id * 1000", "4 ids have only zeros after the 15th digit"),
    ]:
        with pytest.raises(verfed.InputError, match=cause):
            verfed.spark.align(
                frame(spark, range(4)).selectExpr(f"{ids} as id"), deployed, party="bank", path="common"
            )


@pytest.mark.parametrize("lost", ["file", "ids"])
def test_what_the_scratch_folder_loses_is_an_error(spark, deployed, shop, monkeypatch, lost):
    save = verfed.spark._Cluster.save

    def lose_and_save(cluster):
        file = next(Path().glob("*.scratch/0.common"))
        file.unlink() if lost == "file" else file.write_bytes(file.read_bytes()[: 45 * 16])
        return save(cluster)

    monkeypatch.setattr(verfed.spark._Cluster, "save", lose_and_save)
    shop(range(100))
    cause = "0.common" if lost == "file" else "100 ids are common, but Spark wrote 45 rows"
    with pytest.raises(verfed.InputError, match=cause):
        verfed.spark.align(frame(spark, range(100)), deployed, party="bank", path="common")
    assert not Path("common").exists()


@pytest.mark.parametrize("scheme", ["s3", "s3a"])
def test_both_names_of_s3_reach_spark_and_pyarrow(spark, mounted, monkeypatch, scheme):
    opened = {"s3://bucket/common": (fs.LocalFileSystem(), str(Path("mounted/common").absolute()))}
    monkeypatch.setattr(_scratch, "_open", opened.__getitem__)
    mounted("s3a")
    with _scratch.beside(spark, f"{scheme}://bucket/common") as (_, output):
        spark.range(3).write.parquet(output.uri)
    assert sorted(pd.read_parquet("mounted/common").id) == [0, 1, 2]


def test_a_path_that_spark_does_not_reach_is_refused_before_connecting(spark, deployed, monkeypatch):
    monkeypatch.setattr(_scratch, "_open", lambda _: (fs.LocalFileSystem(), str(Path("common").absolute())))
    with pytest.raises(verfed.InputError, match="Spark cannot read what the driver wrote"):
        verfed.spark.align(
            frame(spark, range(5)), deployed, party="bank", path=Path("elsewhere").absolute().as_uri()
        )


def test_spark_connect_is_refused_at_the_start(deployed):
    remote = type("DataFrame", (), {"__module__": "pyspark.sql.connect.dataframe"})()
    with pytest.raises(verfed.InputError, match="Spark Connect is not supported"):
        verfed.spark.align(remote, deployed, party="bank", path="common")


def test_the_manuals_example_aligns(spark, deployed, shop):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    example = re.search(r"```python\n(import verfed.spark.*?)```", page, re.DOTALL)[1]
    Path("example.py").write_text(example.replace("hdfs:///", ""))
    partner = shop(range(50, 150))
    names = runpy.run_path("example.py", {"customers": frame(spark, range(100))})
    assert partner.wait() == 0 and sorted(row.id for row in names["common"].collect()) == list(range(50, 100))
