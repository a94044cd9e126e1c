"""Alignment of a Spark DataFrame.

The executors hash the ids and do the cryptography, a bucket to a task. The driver keeps the link to
the partner, and passes one bucket's messages at a time between it and a folder that all can reach.
A task only turns files into files, the same way each time, so Spark may retry it at will.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
from pyarrow import compute
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import BinaryType, BooleanType, StringType, StructField, StructType

from . import _commands, _native, _scratch
from ._commands import File, Job
from ._errors import InputError

__all__ = ["align"]

_PSEUDO_ID = "pseudo_id"
_ID_BYTES = 16
_COUNT_BYTES = 8

Batches = Iterator[pa.RecordBatch]


def align(
    frame: DataFrame, job: Job, *, party: str, path: File, out: File | None = None, quiet: bool = False
) -> DataFrame:
    """Returns the rows that the partner has too, with their `pseudo_id`, in the agreed order.

    Args:
        frame: This party's table. No id may be in it twice, and it must give the same rows each time.
        job: A job of two parties. The partner runs `verfed align`, or this function.
        party: The party to run as.
        path: Where the rows are written, as Parquet in the agreed order. It must not exist. The driver
            and every executor must reach it and the folder above. It is a URI, or else a path on a disk
            that they all mount, whatever Spark's default file system is.
        out: A local folder for `run.json` and the report. The default is `out/align`.
        quiet: Leaves out the notes on standard error.
    """
    if type(frame).__module__.startswith("pyspark.sql.connect"):
        raise InputError("Spark Connect is not supported; run this in a classic session, on the driver")
    if _PSEUDO_ID in {name.lower() for name in frame.columns}:
        raise InputError(f"the DataFrame has a column `{_PSEUDO_ID}`, which `align` adds; rename it")
    source = _commands._source(job)
    keyed = _keyed(frame, source, party).persist()
    try:
        with _scratch.beside(frame.sparkSession, path) as (scratch, output):
            cluster = _Cluster(frame, keyed, _Buckets(scratch), output)
            _commands._run(_commands._Call("align", source, party, cluster=cluster), None, out, quiet)
    finally:
        keyed.unpersist()
    # Spark reads the largest file first, whatever their names are.
    saved = frame.sparkSession.read.parquet(output.uri)
    place = saved.metadataColumn("_metadata")
    return saved.orderBy(place["file_name"], place["row_index"])


@dataclass(frozen=True)
class _Buckets:
    """The executors' work on each bucket's files.

    The driver says which files there must be, since Arrow reports some errors as a missing file.
    """

    scratch: _scratch.Folder
    setup: bytes = b""
    filled: frozenset[int] = frozenset()
    """The buckets that have ids."""
    turn: int = 0
    delivered: frozenset[int] = frozenset()
    """The turns after which the partner's messages came."""

    def store_ids(self, rows: pa.Table) -> pa.Table:
        bucket = rows["bucket"][0].as_py()
        self.scratch.write(f"{bucket}.ids", _joined(rows["key"].combine_chunks().sort()))
        return pa.table({"bucket": [bucket], "stored": [rows.num_rows]})

    def take_turn(self, bucket: int) -> None:
        """Writes what the bucket sends. Before that stand whether it is finished, and its common ids' number."""
        ids = self.scratch.read(f"{bucket}.ids") if bucket in self.filled else b""
        received = b"".join(self.scratch.read(f"{bucket}.received{turn}") for turn in sorted(self.delivered))
        sent, common = _native.turn(self.setup, bucket, ids, received)
        if common is not None:
            self.scratch.write(f"{bucket}.common", common)
        count = (len(common or b"") // _ID_BYTES).to_bytes(_COUNT_BYTES, "big")
        self.scratch.write(f"{bucket}.sent{self.turn}", bytes([common is not None]) + count + sent)

    def common_ids(self, batches: Batches) -> Batches:
        for bucket in (bucket for batch in batches for bucket in batch["id"].to_pylist()):
            ids = self.scratch.read(f"{bucket}.common")
            ranks, pseudonyms = _native.names(self.setup, ids)
            columns = [_cut(ids, _ID_BYTES), _cut(ranks, _ID_BYTES), _cut(pseudonyms, 32).cast(pa.string())]
            yield pa.record_batch(columns, ["key", "rank", _PSEUDO_ID])


class _Cluster:
    """The driver's side. The native half calls these methods as the protocol goes."""

    def __init__(self, frame: DataFrame, keyed: DataFrame, files: _Buckets, output: _scratch.Output) -> None:
        self.frame, self.keyed, self.files, self.output = frame, keyed, files, output
        self.members = keyed.where(sql.col("key").isNotNull() & sql.col("consent"))
        self.spark, self.buckets, self.size = frame.sparkSession, 0, 0
        self.common: dict[int, int] = {}

    def count(self) -> tuple[int, int, int, int, list[bytes]]:
        taking_part = sql.count(sql.when(sql.col("consent"), sql.col("key")))
        counts = sql.count("*"), sql.count("key"), sql.count_distinct("key"), taking_part
        found = self.keyed.select(*counts, sql.collect_list("statistics"), sql.min("problem"))
        total, with_id, distinct, self.size, statistics, problem = found.collect()[0]
        if problem:
            raise InputError(problem)
        return total, with_id, distinct, self.size, [bytes(batch) for batch in statistics]

    def scatter(self, setup: bytes, buckets: int) -> None:
        def with_bucket(batches: Batches) -> Batches:
            for batch in batches:
                places = _native.buckets_of(_joined(batch["key"]), buckets)
                yield batch.append_column("bucket", pa.array(places, pa.int32()))

        placed = self.members.select("key").mapInArrow(with_bucket, "key binary, bucket int")
        files = self.files
        stored = placed.groupBy("bucket").applyInArrow(
            lambda rows: files.store_ids(rows), "bucket long, stored long"
        )
        sizes = {row.bucket: row.stored for row in stored.collect()}
        if sum(sizes.values()) != self.size:
            raise InputError("the DataFrame gave other rows when it was read again; save it first")
        self.files, self.buckets = replace(files, setup=setup, filled=frozenset(sizes)), buckets

    def begin_turn(self) -> None:
        self.files = replace(self.files, turn=self.files.turn + 1)
        self.spark.sparkContext.parallelize(range(self.buckets), self.buckets).foreach(self.files.take_turn)

    def sent(self, bucket: int) -> tuple[bytes, bool]:
        name = f"{bucket}.sent{self.files.turn}"
        content = self.files.scratch.read(name)
        self.files.scratch.delete(name)
        self.common[bucket] = int.from_bytes(content[1 : 1 + _COUNT_BYTES], "big")
        return content[1 + _COUNT_BYTES :], content[0] == 1

    def deliver(self, bucket: int, parcel: bytes) -> None:
        self.files.scratch.write(f"{bucket}.received{self.files.turn}", parcel)
        self.files = replace(self.files, delivered=self.files.delivered | {self.files.turn})

    def save(self) -> int:
        expected = sum(self.common.values())
        if not expected:
            return 0
        buckets = self.spark.range(self.buckets, numPartitions=self.buckets)
        common = buckets.mapInArrow(self.files.common_ids, f"key binary, rank binary, {_PSEUDO_ID} string")
        rows = _numbered(self.frame)
        keys = [name for name in self.keyed.columns if name in rows.columns]
        found = common.join(self.members, "key").select("rank", _PSEUDO_ID, *keys)
        ordered = rows.join(found, keys).orderBy("rank").select(_PSEUDO_ID, *rows.columns)
        ordered.toDF(_PSEUDO_ID, *self.frame.columns).write.parquet(self.output.uri)

        saved = self.spark.read.parquet(self.output.uri).count()
        if saved != expected:
            self.output.delete()
            raise InputError(
                f"{expected:,} ids are common, but Spark wrote {saved:,} rows, which were removed; "
                "if the DataFrame can give other rows when it is read again, save it first"
            )
        return expected


def _numbered(frame: DataFrame) -> DataFrame:
    """Names the columns by their places, since Spark takes a dot in a name for a field of a struct."""
    return frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))


def _keyed(frame: DataFrame, job: tuple[Path, str | None], party: str) -> DataFrame:
    """The columns of the id and the consent, which alone pass through Python, and what is made of them.

    `key` is the hashed id, or null. The first row of each batch has its `statistics`, or its `problem`.
    """
    columns, text = _native.key_columns(job, party)
    wanted = {name.lower() for name in columns}
    places = [place for place, name in enumerate(frame.columns) if name.strip().lower() in wanted]
    names = [frame.columns[place] for place in places]
    if len({name.strip().lower() for name in names}) < len(wanted):
        raise InputError(
            f"the DataFrame needs the columns of `id` and `consent`: {', '.join(sorted(wanted))}"
        )
    kinds = {
        "key": BinaryType(),
        "consent": BooleanType(),
        "statistics": BinaryType(),
        "problem": StringType(),
    }

    def add_keys(batches: Batches) -> Batches:
        for batch in (batch for batch in batches if batch.num_rows):
            rows, statistics, problem = batch.num_rows, None, None
            try:
                ids, present, consent, statistics = _native.keys(text, party, batch.rename_columns(names))
            except InputError as error:
                # Spark would retry the task, and then bury the message in its own.
                ids, present, consent, problem = bytes(rows * _ID_BYTES), bytes(rows), bytes(rows), str(error)
            keys = compute.if_else(_marks(present), _cut(ids, _ID_BYTES), None)
            notes = [_first_of(rows, statistics, pa.binary()), _first_of(rows, problem, pa.string())]
            yield pa.record_batch(
                [*batch.columns, keys, _marks(consent), *notes], [*batch.schema.names, *kinds]
            )

    narrow = _numbered(frame).select(*(f"c{place}" for place in places))
    added = [StructField(name, kind) for name, kind in kinds.items()]
    return narrow.mapInArrow(add_keys, StructType(narrow.schema.fields + added))


def _first_of(rows: int, value: object, kind: pa.DataType) -> pa.Array:
    return pa.concat_arrays([pa.array([value], kind), pa.nulls(rows - 1, kind)])


def _cut(content: bytes, width: int) -> pa.Array:
    cells = pa.Array.from_buffers(pa.binary(width), len(content) // width, [None, pa.py_buffer(content)])
    return cells.cast(pa.binary())


def _joined(ids: pa.Array) -> bytes:
    return b"".join(ids.to_pylist())


def _marks(content: bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.uint8(), len(content), [None, pa.py_buffer(content)]).cast(pa.bool_())
