"""What a reason can say of a history: a condition, an attribute, a measurement, a gap or the number of visits."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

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
SAME_CONDITION = {"CCS:50": "CCS:49", "CCS:99": "CCS:98"}  # diabetes and hypertension, with and without complications
MIXED_GROUP = re.compile(r"Other |Residual ")
QUALIFIERS = re.compile(
    r", (unspecified|type II or unspecified|not stated as|not elsewhere|(initial|subsequent) (episode|encounter)).*"
)


def check_unmentioned(names: Iterable[str], columns: Iterable[str], codebook: Codebook, cohort: Cohort) -> None:
    """A misspelt name would be mentioned after all."""
    keys = {TIME, *map(squeezed, columns)}
    for name in names:
        nodes = nodes_named(name, codebook)
        if squeezed(name) not in keys and not any(codebook.name(node) or node in cohort.codes for node in nodes):
            raise UserError(
                f"not_in_reasons takes attributes, measurements, codes, groups like CCS:5, or time. '{name}' is none."
            )


class Topics:
    def __init__(self, encoder: Encoder, wording: Wording) -> None:
        self.codebook, self.wording, self.settings = encoder.codebook, wording, encoder.settings
        names = self.settings.not_in_reasons
        self.unmentioned_columns = set(map(squeezed, names))
        nodes = {node for name in names for node in nodes_named(name, self.codebook)}
        # Through its groups, a code also hides the other revision's codes for the same condition.
        self.unmentioned_nodes = nodes | self.codebook.catalogue.groups_under(nodes)
        self.condition, self.name = text_cache(self._condition, CACHED_CODES), text_cache(self._name, CACHED_CODES)
        self.above = text_cache(self._above, CACHED_CODES)

    def _above(self, code: str) -> list[str]:
        """The code, its category, its group and its other ancestors."""
        return list(dict.fromkeys([*self.codebook.rolled_up(code), *self.codebook.lineage(code)]))

    def _condition(self, code: str) -> str | None:
        """What the codes of one reason share. None for a code that no reason may mention."""
        if not self.unmentioned_nodes.isdisjoint(self.above(code)):
            return None
        if category := category_of(code):
            group = self.codebook.catalogue.group(code)
            return SAME_CONDITION.get(group, group) if group and not MIXED_GROUP.match(self.name(group)) else category
        lineage = self.codebook.lineage(code)
        return lineage[1] if len(lineage) > 2 else code  # a root's children have nothing in common

    def _name(self, node: str) -> str:
        return QUALIFIERS.sub("", self.codebook.name(node) or f"Code {node}")

    def of(self, evidence: list[Node]) -> Iterator[Topic]:
        for node in evidence:
            if node["kind"] == "measurement" and squeezed(name := node["id"]) not in self.unmentioned_columns:
                text = self.wording.of_measurement(name) + node["name"].removeprefix(name)
                yield Topic(f"measurements/{name}", text, [node["input"]])
        visits, parts = [node for node in evidence if node["kind"] == "visit"], defaultdict(list)
        for place, visit in enumerate(visits):
            for part in visit["parts"]:
                parts[part["kind"]].append((place, part))
        may_be_cut = len(visits) == self.settings.window
        yield from self.conditions(parts["code"], f"{'the last ' * may_be_cut}{len(visits)} visits" * (len(visits) > 1))
        yield from self.attributes(parts["attribute"], len(visits))
        if (gaps := [node for _, node in parts["gap"]]) and TIME not in self.unmentioned_columns:
            days = gaps[-1]["name"].partition(" after")[0]
            yield Topic(TIME, f"A gap of {days} between visits", [node["input"] for node in gaps])
        if self.settings.predicts_outcomes and (earlier := [visit["input"] for visit in visits[:-1]]):
            text = f"{len(earlier)}{' or more' * may_be_cut} earlier visit{'s' * (len(earlier) > 1)}"
            yield Topic("earlier_visits", text, earlier)

    def conditions(self, codes: list[tuple[int, Node]], visits: str) -> Iterator[Topic]:
        members = defaultdict(list)
        for place, node in codes:
            if condition := self.condition(node["id"]):
                members[condition].append((place, node))
        for condition, own in members.items():
            text = capitalised(self.name_for([node["id"] for _, node in own]))
            text += f", in {len({place for place, _ in own})} of {visits}" * bool(visits)
            yield Topic(f"codes/{condition}", text, [node["input"] for _, node in own])

    def name_for(self, codes: list[str]) -> str:
        """It must be true of every code. A group's name often is not: tobacco use is under abuse of drugs."""
        distinct = Counter(reversed(codes)).most_common()
        first, others = distinct[0][0], [self.above(code) for code, _ in distinct[1:]]
        for node in self.above(first) if self.wording.labels else ():
            if (words := self.wording.of_code(node)) and all(node in nodes for nodes in others):
                return words
        if not others:
            return self.name(first)
        categories = {category_of(code) or code for code, _ in distinct}
        if all(map(self.codebook.catalogue.group, categories)) and len(set(map(self.name, categories))) == 1:
            return self.name(min(categories))  # each lies wholly in one group
        return f"{self.name(first)} and related codes"

    def attributes(self, nodes: list[tuple[int, Node]], n_visits: int) -> Iterator[Topic]:
        by_name, latest = defaultdict(list), {}
        for place, node in nodes:
            by_name[node["id"]].append(node)
            latest[node["id"]] = place
        for name, own in by_name.items():
            if squeezed(name) not in self.unmentioned_columns:
                text = self.wording.of_attribute(name, own[-1]["name"].removeprefix(f"{name}: "))
                varies = len({node["name"] for node in own}) > 1
                text += ", at an earlier visit" if latest[name] < n_visits - 1 else ", most recently" * varies
                yield Topic(f"attributes/{name}", text, [node["input"] for node in own])
