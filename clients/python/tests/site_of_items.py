import re
import sqlite3
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def page_block(language):
    page = (ROOT / "docs/guides/feed.md").read_text()
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


class Site(unittest.TestCase):
    """A folder with the manual's pipeline, which has five items in steps of two."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)
        self.file = self.dir / "reel.yaml"
        self.file.write_text(page_block("yaml") + "step: {records: 2, interval: 50ms}")
        self.sql("CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT)")
        self.sql("INSERT INTO item (name) VALUES ('é😀'), ('b'), ('c'), ('d'), ('e')")

    def sql(self, statement):
        with closing(sqlite3.connect(self.dir / "shop.db")) as db:
            db.executescript(statement)
