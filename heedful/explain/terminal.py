"""A response as a table in the terminal."""

import math
from collections.abc import Iterator

import pandas as pd
from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from heedful.explain.messages import Evidence, Prediction, Response, Token

MAX_UNREMOVABLE_PARTS = 10
LEGEND = (
    "Attention is the weight that the network gave an input. Effect is the score minus the score without that "
    "input: it describes the model, not causes in the world."
)


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup and no control characters for the terminal to obey."""
    return Text("".join(character if character.isprintable() else " " for character in text), style)


def render_response(response: Response) -> RenderableType:
    version = "" if response.model.version is None else f", version {response.model.version}"
    parts: list[RenderableType] = [plain(f"Model {response.model.name}{version}")]
    if not response.predictions:
        parts.append(Text("There is nothing to predict."))
    for rank, prediction in enumerate(response.predictions, 1):
        parts += render_prediction(rank, prediction)
    if response.label_set is not None:
        parts.append(plain(f"Label set: {', '.join(response.label_set) or 'empty'}"))
    if delay := response.delay:
        median = f"{delay.median:,.6g} {delay.unit or ''}".strip()
        parts.append(plain(f"Delay: {median}, with an 80% interval of {delay.low:,.6g} to {delay.high:,.6g}"))
    parts += [plain(f"Ignored {entry.input}: {entry.reason}", "yellow") for entry in response.ignored]
    if any(prediction.evidence for prediction in response.predictions):
        parts.append(Text(LEGEND, "dim"))
    return Group(*parts)


def render_prediction(rank: int, prediction: Prediction) -> Iterator[RenderableType]:
    title = title_of(prediction.label, prediction.name)
    spread = "" if prediction.spread is None else f", spread {prediction.spread:.3f}"
    marks = ", flagged" * bool(prediction.flag) + ", asks back" * bool(prediction.asks)
    yield plain(f"{rank}. {title}: {prediction.score:.3f}{spread}{marks}", "bold")
    for reason in prediction.reasons or []:
        yield Text.assemble("   ", effect_text(reason.effect), "  ", plain(reason.text))
    yield from render_evidence(prediction.evidence)
    if prediction.tokens and prediction.evidence:
        yield render_tokens(prediction.tokens)


def render_tokens(tokens: list[Token]) -> RenderableType:
    """Each written word with the input that it attended to most. The JSON has all the others."""
    figures = (Column(name, justify="right") for name in ("probability", "effect", "attention"))
    table = Table("written", *figures, "most attended", box=box.SIMPLE_HEAD, pad_edge=False)
    for token in tokens:
        path, nodes = [], token.evidence
        while nodes := [node for node in nodes if node.input]:
            path.append(max(nodes, key=lambda node: node.attention or 0))
            nodes = path[-1].parts or []
        effect, attention, _ = next(rows_of(path[-1:]), (Text(),) * 3)
        name = plain(", ".join(node.name or node.kind for node in path))
        table.add_row(plain(token.text), f"{math.exp(token.score):.2f}", effect, attention, name)
    return table


def render_evidence(evidence: list[Evidence]) -> Iterator[RenderableType]:
    if evidence:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        table.add_column("effect", justify="right", min_width=7)
        table.add_column("attention", justify="right", min_width=9)
        table.add_column("evidence")
        for row in rows_of(evidence):
            table.add_row(*row)
        yield table


def effect_text(effect: float) -> Text:
    return Text(f"{effect:+z.4f}", "dark_orange" if effect > 0 else "blue")


def rows_of(evidence: list[Evidence], depth: int = 0) -> Iterator[tuple[Text, Text, Text]]:
    for node in evidence:
        effect = Text() if node.effect is None else effect_text(node.effect)
        attention = Text("" if node.attention is None else f"{node.attention:.2f}")
        yield (
            effect,
            attention,
            plain(f"{'  ' * depth}{node.kind} {title_of(node.id, node.name)}", "" if node.input else "dim"),
        )
        parts = node.parts or []
        if len(parts) > MAX_UNREMOVABLE_PARTS and not any(part.input for part in parts):
            parts = sorted(parts, key=lambda part: -(part.attention or 0))[:MAX_UNREMOVABLE_PARTS]
        yield from rows_of(parts, depth + 1)


def title_of(id_: str | None, name: str | None) -> str:
    is_said = id_ and name and f"{name}: ".casefold().startswith((f"{id_}: ".casefold(), f"{id_}, ".casefold()))
    return " ".join(filter(None, (None if is_said else id_, name)))


def render_mean_effects(effects: pd.DataFrame) -> RenderableType:
    parts: list[RenderableType] = []
    for (label, name), rows in effects.groupby(["label", "label_name"], sort=False):
        table = Table(
            Column("mean effect", justify="right"), Column("requests", justify="right"), "input", box=box.SIMPLE_HEAD
        )
        for row in rows.itertuples():
            table.add_row(
                f"{row.mean_effect:+z.4f}",
                str(row.requests),
                plain(f"{row.kind} {title_of(row.input, row.input_name)}"),
            )
        parts += [plain(title_of(label, name), "bold"), table]
    return Group(*parts)
