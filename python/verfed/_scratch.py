"""Spark's output path and the scratch folder beside it, which Spark and pyarrow must both find."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyarrow import fs
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from ._commands import File
from ._errors import InputError

_PROBE = "probe"


@dataclass(frozen=True)
class Folder:
    """Files that appear whole. Reading one that is missing is an error."""

    system: fs.FileSystem
    location: str

    def read(self, name: str) -> bytes:
        with self.system.open_input_stream(f"{self.location}/{name}") as file:
            return bytes(file.read())

    def write(self, name: str, content: bytes) -> None:
        partial = f"{self.location}/{uuid.uuid4().hex}"
        with self.system.open_output_stream(partial) as file:
            file.write(content)
        self.system.move(partial, f"{self.location}/{name}")

    def delete(self, name: str) -> None:
        self.system.delete_file(f"{self.location}/{name}")


@dataclass(frozen=True)
class Output:
    """One place, by Spark's name for it and by pyarrow's."""

    uri: str
    system: fs.FileSystem
    location: str

    def delete(self) -> None:
        self.system.delete_dir(self.location)


@contextmanager
def beside(spark: SparkSession, path: File) -> Iterator[tuple[Folder, Output]]:
    """Makes the scratch folder, checks that the executors see it, and removes it at the end."""
    system, location, uris = _resolve(str(path).rstrip("/"))
    if system.get_file_info(location).type != fs.FileType.NotFound:
        raise InputError(f"{path} exists already; remove it, or choose another `path`")
    suffix = f".{uuid.uuid4().hex}.scratch"
    scratch = Folder(system, location + suffix)
    system.create_dir(scratch.location)
    try:
        if isinstance(system, fs.LocalFileSystem):
            Path(scratch.location).chmod(0o770)
        yield scratch, Output(_shared_uri(spark, scratch, uris, suffix), system, location)
    finally:
        system.delete_dir(scratch.location)
        # A write that fails leaves an empty folder, which would stop the next run.
        is_folder = system.get_file_info(location).type == fs.FileType.Directory
        if is_folder and not system.get_file_info(fs.FileSelector(location)):
            system.delete_dir(location)


def _resolve(path: str) -> tuple[fs.FileSystem, str, list[str]]:
    """pyarrow's file system and location for a path, and the URIs by which Spark may know it."""
    scheme, is_uri, rest = path.partition("://")
    if not is_uri:
        local = Path(path).absolute().as_posix()
        return fs.LocalFileSystem(), local, [f"file:///{local.lstrip('/')}"]
    try:
        system, location = _open(f"s3://{rest}" if scheme == "s3a" else path)
    except (OSError, pa.ArrowException) as cause:
        raise InputError(f"pyarrow cannot open {path}: {cause}") from cause
    # Only some vendors' builds of Spark know S3 as `s3`.
    return system, location, [path, f"s3a://{rest}"] if scheme == "s3" else [path]


def _open(uri: str) -> tuple[fs.FileSystem, str]:
    system, location = fs.FileSystem.from_uri(uri)
    return system, location


def _shared_uri(spark: SparkSession, scratch: Folder, uris: list[str], suffix: str) -> str:
    """The first URI under which the executors find a file of the driver's, by Spark and by pyarrow."""
    scratch.write(_PROBE, suffix.encode())
    failure = None
    for uri in uris:
        try:
            spark.read.text(f"{uri}{suffix}/{_PROBE}").foreach(lambda _: _check(scratch))
        except (PySparkException, Py4JJavaError) as cause:
            failure = cause
        else:
            return uri
    raise InputError(
        f"Spark cannot read what the driver wrote beside {uris[0]}; give a `path` that the driver and "
        "every executor reach, such as a folder that all mount, or an hdfs:// or s3a:// URI"
    ) from failure


def _check(scratch: Folder) -> None:
    scratch.read(_PROBE)
