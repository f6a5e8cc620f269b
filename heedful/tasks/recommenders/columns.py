"""The columns of tables about users and items, and what else they are called."""

from functools import partial

from heedful.tables.glossary import Column, Kind
from heedful.tables.table import TableSpec
from heedful.tasks.columns import glossary_of

COLUMNS = {
    "user_id": Column(
        Kind.PERSON_ID,
        synonyms=(
            r"(user|customer|reviewer|reader|visitor|member|account|client|u)_?(id|name|no|key)?",
            r".*(user|customer).*",
        ),
    ),
    "item_id": Column(
        Kind.SHARED_ID,
        lookalike=r"(item|product|movie|article|news|book|song|track|business)s?_?(id|no|key|code)?|sku|asin|isbn|iid",
        synonyms=(
            r"(item|product|movie|article|news|book|song|track|business|i)_?(id|no|key|code)?|sku|asin|isbn",
            r".*(item|product).*",
        ),
    ),
    "clicked": Column(Kind.FLAG, alias=r"click|is_?click(ed)?", lookalike=r"label|target|y|clicks|has_?clicked"),
    "impression_id": Column(Kind.GROUP_ID, lookalike=r"(session|request|slate)_?id"),
    "rating": Column(Kind.VALUE, lookalike=r"stars?|ratings", synonyms=(r"stars?|score|overall|grade", r".*rating.*")),
    "event": Column(Kind.VALUE, lookalike=r"(event|action|interaction|behaviou?r)_?(type|name|kind)|action"),
    "available": Column(Kind.FLAG, lookalike=r"(is_?)?in_?stock|is_?available|availability|stock"),
    "available_from": Column(Kind.TIME, lookalike=r"(valid|listed)_?from|available_?(since|start)"),
    "available_until": Column(Kind.TIME, lookalike=r"(valid|listed)_?(until|to)|available_?(to|till|end)"),
    "text": Column(
        Kind.PROSE,
        lookalike=r"mention|surface_?form",
        synonyms=(r"review(_?(text|body))?|body|comment|content", r".*text.*"),
    ),
    "title": Column(
        Kind.PROSE, lookalike=r"name|headline|.*_(title|name)", synonyms=(r"name|headline", r".*(title|name).*")
    ),
    "image": Column(Kind.VALUE, lookalike=r"(image|img|picture|photo)(_?(path|file(name)?))?"),
    "component": Column(Kind.PROSE, synonyms=(r"tags?|genres?|category|attribute",)),
    "vector": Column(Kind.VALUE, lookalike=r"embeddings?|features|vectors?"),
    "entity_id": Column(Kind.SHARED_ID, synonyms=(r".*(entity|wikidata).*",)),
    "head": Column(Kind.ID, synonyms=(r"subject|source|h|from",)),
    "relation": Column(synonyms=(r"predicate|property|r|type",)),
    "tail": Column(Kind.ID, synonyms=(r"object|target|t|to",)),
}
GLOSSARY = glossary_of(COLUMNS)
recommender_table = partial(TableSpec, glossary=GLOSSARY)
