"""A picture's regions as inputs, as evidence and in reasons."""

from collections.abc import Sequence

from heedful.explain.inputs import Spans
from heedful.explain.nodes import Node, node
from heedful.explain.reasons import Topic
from heedful.features.images import GRID, REGIONS, box_of
from heedful.ragged import Floats, Ints, Ragged
from heedful.ranking import leading

LEADING_REGIONS = 12


def place_of(region: int) -> str:
    """Such as "top left", as the picture is shown."""
    vertical, horizontal = (min(2, int(3 * (own + 0.5) / GRID)) for own in divmod(region, GRID))
    return f"{('top', '', 'bottom')[vertical]} {('left', '', 'right')[horizontal]}".strip() or "centre"


def pointer_of(region: int) -> str:
    return f"/image#{region}"


def region_pointers(rows: Ragged) -> Spans:
    """For cases that each have all the regions, or none."""
    regions = rows.places
    return Spans(rows.owners, regions, lambda own: map(pointer_of, regions[own]), 0 * regions - 1)


def region_nodes(kept: Ints, attention: Floats) -> list[Node]:
    """The leading ones of those that are kept. `attention` is on all of a picture's regions."""
    return [
        node(
            "region",
            input=pointer_of(own),
            name=f"Region {own}, {place_of(own)}",
            attention=float(attention[own]),
            box=box_of(own),
        )
        for own in kept[leading(attention[kept], LEADING_REGIONS)].tolist()
    ]


def leading_regions(evidence: list[Node], count: int) -> Topic:
    leaders = sorted(evidence, key=lambda own: -own["attention"])[:count]
    numbers = [int(own["input"].partition("#")[2]) for own in leaders]
    first, *others = dict.fromkeys(map(place_of, numbers))
    more = f" and {others[0]}" if len(others) == 1 else ", and elsewhere" * bool(others)
    numbers.sort()  # so that two words' topics of the same regions are one removal, and rounding cannot rank them
    return Topic(f"regions/{numbers}", f"The picture's {first}{more}", list(map(pointer_of, numbers)))


def whole_picture(weights: Sequence[float]) -> Topic:
    return Topic("image", "The whole picture", list(map(pointer_of, range(REGIONS))), weights)
