"""Reasons that quote the text."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic, capitalised, shortened
from heedful.features.text import words_of

QUOTED_BYTES = 160


def quoted_topics(evidence: list[Node], unmentioned: Collection[str]) -> Iterator[Topic]:
    """Each sentence, word or field, with its repeats. `unmentioned` holds words, or the names of fields."""
    barred, alike = {word for text in unmentioned for word in words_of(text)}, defaultdict(list)
    for node in evidence:
        is_quoted = "span" in node or node["kind"] == "sentence"
        if "input" in node and not (barred and barred & {*words_of(node["name"]), None if is_quoted else node["kind"]}):
            alike[node["kind"], node["name"].casefold(), is_quoted].append(node)
    for (kind, key, is_quoted), nodes in alike.items():
        name = shortened(nodes[0]["name"], QUOTED_BYTES)
        text = f'{"The word " * (kind == "word")}"{name}"' if is_quoted else capitalised(name)
        yield Topic(f"{kind}/{key}", text + f", {len(nodes)} times" * (len(nodes) > 1), [n["input"] for n in nodes])
