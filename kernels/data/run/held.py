"""Blocks that a stage keeps until it has enough of them."""

import itertools
from typing import NamedTuple

from ..blocks import Block
from ..elements import Element


class Held(NamedTuple):
    """A linked list, so that adding to it is quick and yet changes nothing."""

    length: int  # in elements
    last: Block | None = None
    earlier: "Held | None" = None

    def then(self, block: Block) -> "Held":
        """With the elements of `block` too, which count from now on whatever its lease says."""
        return Held(
            self.length + block.length,
            Block(block.spec, block.columns, block.length, None, block.is_borrowed),
            self,
        )

    def suits(self, block: Block) -> bool:
        return self.last is None or self.last.spec == block.spec

    def blocks(self) -> list[Block]:
        blocks, held = [], self
        while held.last is not None and held.earlier is not None:
            blocks.append(held.last)
            held = held.earlier
        return blocks[::-1]

    def elements(self) -> list[Element]:
        return list(itertools.chain.from_iterable(self.blocks()))


NOTHING = Held(0)
