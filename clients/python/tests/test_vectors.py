import shutil
import tempfile
import unittest
from pathlib import Path

from reel_feed import Feed, FeedError, Step
from site_of_items import ROOT

VECTORS = ROOT / "clients/vectors"


def spell(value):
    return "null" if value is None else str(value)


def describe(event):
    ranges = [f"{r.partition} {spell(r.from_)}..{spell(r.until)}" for r in event.ranges]
    if not isinstance(event, Step):
        kind = "reset" if event.reset else "rewind"
        head = f"{kind} {event.number}: target {spell(event.target)}"
        tail = [["supersedes", *event.supersedes], ["overlaps", *event.overlaps]]
    else:
        head = f"step {event.number}: count {event.count}"
        if event.read:
            tail = [["read", event.read["format"]]]
        else:
            tail = [["keys", *map(name_of, event.records())]]
    return "; ".join([head, *ranges, *(" ".join(map(str, part)) for part in tail)])


def name_of(record):
    if "op" not in record:
        return record["key"]
    old_id = record.get("before", {}).get("id")
    parts = record["table"], record["op"], record["key"], old_id
    return ":".join("null" if part is None else str(part) for part in parts)


class Vectors(unittest.TestCase):
    def test_each(self):
        paths = sorted(VECTORS.glob("*/*.txt"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name), tempfile.TemporaryDirectory() as folder:
                self.play(Path(shutil.copy(path, folder)))

    def play(self, path):
        lines = path.read_text().splitlines()
        flags = next(line for line in lines if line[0] == "$").split()
        feed = Feed(
            path,
            binary=VECTORS / "play",
            ranges="--ranges" in flags,
            tasks=int(flags[flags.index("--tasks") + 1])
            if "--tasks" in flags
            else None,
            until_empty="--until-empty" in flags,
            takeover="--takeover" in flags,
        )
        seen = []

        def body(event):
            seen.append("= " + describe(event))
            if f"fail {event.number}" in lines:
                raise LookupError("the body failed")
            if f"stop {event.number}" in lines:
                feed.stop()

        want = [line for line in lines if line[0] == "="]
        if want[-1].startswith("= raises "):
            with self.assertRaises((FeedError, LookupError)) as raised:
                feed.run(body, body)
            self.assertIn(want.pop().removeprefix("= raises "), str(raised.exception))
        else:
            feed.run(body, body)
        self.assertEqual(seen, want)
        heard = Path(f"{path}.heard").read_text().splitlines()
        self.assertEqual(heard, [line for line in lines if line[0] in "$>"])
