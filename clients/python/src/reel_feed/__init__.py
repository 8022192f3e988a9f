"""Takes the steps of a reel pipeline through `reel feed`. See docs/guides/feed.md."""

from ._feed import Feed, FeedError
from ._messages import Range, Rewind, Step

__all__ = ["Feed", "FeedError", "Range", "Rewind", "Step"]
