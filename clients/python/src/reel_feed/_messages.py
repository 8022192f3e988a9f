"""What reel hands to a job."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_VIEW = "reel_step_source"
_decoder = json.JSONDecoder(parse_float=Decimal)


def parse(line: bytes) -> Any:
    return _decoder.decode(line.decode())


@dataclass(frozen=True)
class Range:
    """Offsets [from_, until), or cursor values (from_, until]. None lies before all."""

    partition: str
    from_: Any
    until: Any
    count: int


@dataclass(frozen=True)
class Step:
    """One step. If it comes again, it has the same number and ranges."""

    number: int
    count: int
    ranges: list[Range]
    read: dict[str, Any] | None
    """How to read the ranges, in a feed of ranges."""
    lines: list[bytes] = field(repr=False)
    """The records, as lines of JSON in record form."""

    def records(self) -> Iterator[dict[str, Any]]:
        """Parses the records. A number with a fraction becomes a Decimal."""
        if self.read is not None:
            raise ValueError("a feed of ranges has no records: use dataframe()")
        return map(parse, self.lines)

    def dataframe(
        self, spark: SparkSession, options: Mapping[str, str] | None = None
    ) -> DataFrame:
        """Returns the step's records, for the session's executors to read.

        The options, such as a password, are added to reel's and override them.
        """
        if self.read is None:
            raise ValueError("a DataFrame needs Feed(..., ranges=True)")
        merged = {**self.read.get("options", {}), **(options or {})}
        match self.read["format"]:
            case "jdbc":
                return spark.read.jdbc(
                    merged["url"],
                    merged["dbtable"],
                    predicates=self.read["predicates"],
                    properties=merged,
                )
            case "sql":
                # A session lists a folder's files once, and would miss new ones.
                query = self.read["query"]
                spark.sql(query).createOrReplaceTempView(_VIEW)
                spark.catalog.refreshTable(_VIEW)
                rows = spark.sql(query).alias("t")
                return rows.where(
                    " OR ".join(f"({p})" for p in self.read["predicates"])
                )
            case source:
                records = spark.read.format(source).options(**merged).load()
                return records.where(self.read.get("filter", "true"))


@dataclass(frozen=True)
class Rewind:
    """A rewind. The same one may come again, so handle it idempotently."""

    number: int
    target: int | None
    ranges: list[Range]
    """Each partition's old and new position."""
    supersedes: list[int]
    """The steps whose output is to be dropped."""
    overlaps: list[int]
    """The steps only some of whose records come again."""
    reset: bool = False
    """Whether it is a `reel reset`, which lists no steps and may bring a new source."""


def ranges_of(message: dict[str, Any]) -> list[Range]:
    return [
        Range(r["partition"], r["from"], r["until"], r["count"])
        for r in message["ranges"]
    ]
