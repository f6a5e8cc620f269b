"""What a reason can say of a history: a condition, an attribute, the latest gap or the number of visits."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from networkx.utils import UnionFind

from heedful.errors import UserError
from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic, capitalised
from heedful.features.caching import text_cache
from heedful.features.icd import category_of
from heedful.tables.columns import squeezed
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.meanings import CACHED_CODES
from heedful.tasks.diagnoses.wording import Wording, nodes_named

TIME = "time"


class Family(NamedTuple):
    """Codes that share either of these are one condition."""

    narrow: str  # the ICD category, or the code itself
    wide: str  # the CCS group, or the code's parent


def check_unmentioned(names: Iterable[str], columns: Iterable[str], codebook: Codebook, cohort: Cohort) -> None:
    """A misspelt name would be mentioned after all."""
    keys = {TIME, *map(squeezed, columns)}
    for name in names:
        nodes = nodes_named(name, codebook)
        if squeezed(name) not in keys and not any(codebook.name(node) or node in cohort.codes for node in nodes):
            raise UserError(f"not_in_reasons takes attributes, codes, groups such as CCS:5, or time. '{name}' is none.")


class Topics:
    def __init__(self, encoder: Encoder, wording: Wording) -> None:
        self.codebook, self.wording, self.counts_visits = encoder.codebook, wording, encoder.settings.predicts_outcomes
        names = encoder.settings.not_in_reasons
        self.unmentioned_columns = set(map(squeezed, names))
        self.unmentioned_nodes = {node for name in names for node in nodes_named(name, self.codebook)}
        self.family, self.name = text_cache(self._family, CACHED_CODES), text_cache(self._name, CACHED_CODES)

    def _family(self, code: str) -> Family | None:
        """None for a code that no reason may mention."""
        lineage, category = self.codebook.lineage(code), category_of(code)
        if category:
            family = Family(category, self.codebook.catalogue.group(code) or category)
        else:  # a root's children have nothing in common
            family = Family(code, lineage[1] if len(lineage) > 2 else code)
        return family if self.unmentioned_nodes.isdisjoint([*lineage, *family]) else None

    def _name(self, node: str) -> str:
        return self.wording.of_code(node) or self.codebook.name(node) or node

    def of(self, visits: list[Node]) -> Iterator[Topic]:
        parts = defaultdict(list)
        for place, visit in enumerate(visits):
            for part in visit["parts"]:
                parts[part["kind"]].append((place, part))
        yield from self.conditions(parts["code"], len(visits))
        yield from self.attributes([node for _, node in parts["attribute"]])
        if (gaps := [node for _, node in parts["gap"]]) and TIME not in self.unmentioned_columns:
            yield Topic(TIME, f"Came back {gaps[-1]['name']}", [node["input"] for node in gaps])
        if self.counts_visits and (earlier := [visit["input"] for visit in visits[:-1]]):
            yield Topic("earlier_visits", f"{len(earlier)} earlier visit{'s' * (len(earlier) > 1)}", earlier)

    def conditions(self, codes: list[tuple[int, Node]], n_visits: int) -> Iterator[Topic]:
        families = {code: family for code in {node["id"] for _, node in codes} if (family := self.family(code))}
        related, members = UnionFind(), defaultdict(list)
        for family in set(families.values()):
            related.union(*family)
        for place, node in codes:
            if family := families.get(node["id"]):
                members[related[family.narrow]].append((place, node))
        for own in members.values():
            places, ids = {place for place, _ in own}, [node["id"] for _, node in own]
            when = f", in {len(places)} of {n_visits} visits" if n_visits > 1 else ""
            when = ", in the latest visit" if n_visits > 1 and places == {n_visits - 1} else when
            text = capitalised(self.name(self.shared_node(ids, families))) + when
            yield Topic(f"codes/{min(ids)}", text, [node["input"] for _, node in own])

    def shared_node(self, codes: list[str], families: dict[str, Family]) -> str:
        """The narrowest that covers them, unless the user has words only for another. A leaf's own name is too long."""
        levels = (codes, [families[code].narrow for code in codes], [families[code].wide for code in codes])
        shared = [nodes[0] for nodes in levels if len(set(nodes)) == 1]
        if worded := next(filter(self.wording.of_code, shared), None):
            return worded
        return levels[1][0] if len(set(levels[1])) == 1 else Counter(levels[2]).most_common(1)[0][0]

    def attributes(self, nodes: list[Node]) -> Iterator[Topic]:
        by_name = defaultdict(list)
        for node in nodes:
            by_name[node["id"]].append(node)
        for name, own in by_name.items():
            if squeezed(name) not in self.unmentioned_columns:
                text = self.wording.of_attribute(name, own[-1]["name"].removeprefix(f"{name}: "))
                text += ", most recently" * (len({node["name"] for node in own}) > 1)
                yield Topic(f"attributes/{name}", text, [node["input"] for node in own])
