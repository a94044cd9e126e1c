import _thread
import signal
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import verfed


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(400), "a": random.normal(size=400), "b": random.normal(size=400)})
    table = table.assign(y=random.logistic(size=400) < table.a + 2 * table.b, kind=["x", "y"] * 200)
    return {"bank": table[["id", "a", "y"]], "shop": table[["id", "b", "kind"]].iloc[::-1]}


def test_every_kind_of_table_gives_the_files_scores_and_comes_back_as_itself(job, data):
    for name, table in data.items():
        table.to_csv(f"{name}.csv", index=False)
    expected = verfed.train(job, {name: f"{name}.csv" for name in data}).table("scores")
    for convert, kind in [
        (lambda table: table.set_index("id"), pd.DataFrame),
        (pl.from_pandas, pl.DataFrame),
        (lambda table: pa.Table.from_pandas(table, preserve_index=False), pa.Table),
    ]:
        scores = verfed.train(job, {name: convert(table) for name, table in data.items()}).table("scores")
        assert isinstance(scores, kind)
        assert np.array_equal(scores["probability"], expected["probability"])


def test_align_keeps_text_as_text_and_numbers_as_numbers(job):
    bank = pd.DataFrame({"id": ["007", "7", "NA"], "a": [1.5, 2.5, None], "note": ["01", "x", "two\nlines"]})
    result = verfed.align(job, {"bank": bank, "shop": pd.DataFrame({"id": ["NA", "007", "8"]})})
    own, theirs = result.table("aligned"), result.of("shop").table("aligned")
    assert own[["pseudo_id", "id"]].equals(theirs)
    pd.testing.assert_frame_equal(
        own.iloc[:, 1:].sort_values("id", ignore_index=True), bank.iloc[[0, 2]].reset_index(drop=True)
    )


def test_align_replaces_pseudonyms_only_by_force_and_gives_formulas_back_as_text(job):
    bank = pd.DataFrame({"id": ["'a", "+4420", "=2+2"], "@a": [-1.5, 2.5, 3.5]})
    data = {"bank": bank, "shop": bank[["id"]]}
    own = verfed.align(job, data, out="out").table("aligned")
    pd.testing.assert_frame_equal(own.iloc[:, 1:].sort_values("id", ignore_index=True), bank)
    assert ",'=2+2," in Path("out/bank/aligned.csv").read_text()
    with pytest.raises(verfed.InputError, match="cannot be made again"):
        verfed.align(job, data, out="out")
    with pytest.raises(verfed.InputError, match="no id in common"):
        verfed.align(job, data | {"shop": pd.DataFrame({"id": ["x"]})}, out="out", force=True)
    assert not verfed.align(job, data, out="out", force=True).table("aligned").equals(own)


def test_a_job_in_memory_takes_no_folders_name(job):
    ids = pd.DataFrame({"id": ["a", "b"]})
    assert len(verfed.align(job, {"bank": ids, "shop": ids}, out="job").table("aligned")) == 2


def test_a_count_gives_a_number_and_no_rows(job):
    data = {"bank": pd.DataFrame({"id": ["a", "b", "c"]}), "shop": pd.DataFrame({"id": ["c", "d", "a"]})}
    result = verfed.align(job, data, count_only=True)
    assert result.record["rows"]["common"] == 2
    with pytest.raises(verfed.InputError, match="no table `aligned`"):
        result.table("aligned")


def test_a_result_is_a_model_a_summary_and_a_report(job, data):
    trained = verfed.train(job, data)
    predicted = verfed.predict(job, data, model=trained).table("scores")
    assert len(predicted) == 400
    assert len(trained.table("scores").merge(predicted)) == trained.record["rows"]["test"] > 100
    assert "held out" in repr(trained) and "&lt;svg" in trained._repr_html_()
    with pytest.raises(verfed.InputError, match="shop has no table `scores`; it has coefficients"):
        trained.of("shop").table("scores")


def test_faults_are_exceptions_and_warnings_are_warnings(job, data, deployed):
    with pytest.raises(ValueError, match="did you mean `l2`"):
        verfed.train(job | {"model": {"l22": 1}}, data)
    with pytest.raises(verfed.InputError, match="row 1, column `a`"):
        verfed.train(job, data | {"bank": data["bank"].assign(a=np.inf)})
    with pytest.warns(verfed.VerfedWarning, match="`c` is left out"):
        verfed.train(job, data | {"bank": data["bank"].assign(c=1)})
    Path(deployed).write_text(Path(deployed).read_text() + "[link]\nwait = 0.2")
    with pytest.raises(verfed.NetworkError, match="shop did not join"):
        verfed.train(deployed, data["bank"], party="bank")


def test_a_python_party_and_a_command_line_party_work_together(data, deployed, command):
    data["shop"].to_csv("shop.csv", index=False)
    # `kind` is noise, so the shop's part spells out `b`.
    accepting = '"shop.csv", accept = ["columns-from-scores"]'
    Path(deployed).write_text(Path(deployed).read_text().replace('"shop.csv"', accepting))
    shop = command("train job.toml --as shop")
    metrics = verfed.train(deployed, data["bank"], party="bank").record["metrics"]
    assert shop.wait() == 0 and Path("out/train/shop/model.json").exists()
    assert metrics["joint"]["auc"] > metrics["alone"]["auc"] + 0.1


def test_a_lost_ledger_is_an_error_until_a_new_one_is_started(data, deployed):
    Path(deployed).write_text(Path(deployed).read_text() + "[link]\nwait = 0.2")
    assert verfed.restart_ledger("bank.key") is None
    Path("bank.ledger").write_text("")
    with pytest.raises(verfed.InputError, match="bank.ledger has been emptied"):
        verfed.train(deployed, data["bank"], party="bank")
    assert verfed.restart_ledger("bank.key") == Path("bank.old-1.ledger")
    with pytest.raises(verfed.NetworkError, match="shop did not join"):
        verfed.train(deployed, data["bank"], party="bank")


def test_other_threads_run_and_ctrl_c_stops_a_waiting_party(data, deployed):
    # A process that a script starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        verfed.train(deployed, data["bank"], party="bank")


def test_split_cuts_a_table_or_a_file_into_a_job_that_check_passes(data):
    table = data["bank"].merge(data["shop"])
    table.to_csv("all.csv", index=False)
    for source, out in [(table, "frame"), ("all.csv", "file")]:
        with pytest.warns(verfed.VerfedWarning, match="no party gets `kind`") as caught:
            job = verfed.split(source, "y", {"bank": "a", "shop": ["b"]}, out=out)
        assert caught[0].filename == __file__
        pd.testing.assert_frame_equal(pd.read_csv(f"{out}/shop.csv"), table[["id", "b"]])
        checked = verfed.check(job)
        assert "400" in repr(checked.of("shop")) and checked._repr_html_() is None
    with pytest.raises(verfed.InputError, match="no column `y`"):
        verfed.check(job, {"bank": table[["id", "a"]]}, offline=True)


def test_an_arrow_stream_is_read_in_place(job, data):
    shop = pa.Table.from_pandas(data["shop"].assign(notes="n" * 50_000), preserve_index=False)
    job["parties"]["shop"]["private"]["drop"] = ["notes"]
    pool, before = pa.default_memory_pool(), pa.default_memory_pool().total_bytes_allocated()
    tracemalloc.start()
    result = verfed.train(job, {"bank": data["bank"], "shop": shop.to_reader(max_chunksize=64)})
    copied = tracemalloc.get_traced_memory()[1] + pool.total_bytes_allocated() - before
    tracemalloc.stop()
    assert result.record["rows"]["common"] == 400 and copied < shop.nbytes / 10
