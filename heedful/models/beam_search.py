"""Beam search for a batch of sources. Each source's result is the one that it gets alone."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from heedful.models.decoder import END, Decoder, rows_of


class Search(NamedTuple):
    width: int
    length_penalty: float
    longest: Tensor  # [B], in words
    repeats: Tensor  # [B, most words]: how many words in a row may each equal the one 1, 2, 3... places before them

    def merit(self, score: float, length: int) -> float:
        """Every word lowers a log-probability, so by that alone the shortest text would win."""
        return score / (length + 1) ** self.length_penalty


class Ended(NamedTuple):
    merit: float
    score: float
    words: list[int]


def chosen(texts: list[Ended]) -> list[Ended]:
    """The best, and then those that are less likely. So it is the first by its score too, however many are wanted."""
    best = max(texts)
    return [best, *sorted((own for own in texts if own.score < best.score), reverse=True)]


def beam_search(
    decoder: Decoder, sources: Any, copies: Tensor, search: Search, check: Callable[[], None]
) -> list[list[list[int]]]:
    """For each source, its texts of 1 to `longest` words, best first. `check` may raise to stop it."""
    width, cases, found = search.width, list(range(len(copies))), [list[Ended]() for _ in copies]
    rows = torch.arange(len(cases), device=copies.device).repeat_interleave(width)
    memory, copies = rows_of(decoder.encoder(sources), rows), copies[rows]
    longest, repeats = search.longest[rows], search.repeats[rows]
    state, texts, runs, last = decoder.start(memory), copies[:, :0], copies[:, :0], torch.full_like(rows, END)
    scores = F.pad(torch.zeros(len(cases), 1, device=copies.device), (0, width - 1), value=-torch.inf)
    for length in count():
        check()
        state, context = decoder.step(memory, state, decoder.vectors(last), length)
        terms, words = decoder.next_words(state.output, context.weights, copies)
        ends = scores + terms[:, END].reshape(-1, width)
        looping = texts.flip(1).masked_fill(runs < repeats[:, :length], END)
        terms.scatter_(1, F.pad(decoder.rows(looping), (0, 1), value=END), -torch.inf)
        terms[:, decoder.n_words :].masked_fill_((copies[:, :, None] == looping[:, None]).any(2), -torch.inf)
        terms.masked_fill_(longest[:, None] == length, -torch.inf)
        scores, best = (scores.reshape(-1, 1) + terms).reshape(len(cases), -1).topk(width)
        for place, beam in (ends > scores[:, -1:]).nonzero().tolist() if length else ():
            score = ends[place, beam].item()
            found[cases[place]].append(Ended(search.merit(score, length), score, texts[place * width + beam].tolist()))
        going = [
            place
            for place, (case, score) in enumerate(zip(cases, scores[:, 0].tolist(), strict=True))
            if not is_settled(found[case], search.merit(score, length), width)
        ]
        if not going:
            break
        places = torch.tensor(going, device=best.device)
        rows = (best[places] // terms.shape[1] + width * places[:, None]).flatten()
        last, texts = words[rows, best[places].flatten() % terms.shape[1]], texts[rows]
        runs = F.pad((runs[rows] + 1) * (texts.flip(1) == last[:, None]), (0, 1))
        state, texts = rows_of(state, rows), torch.cat([texts, last[:, None]], 1)
        if len(going) < len(cases):
            memory, scores, cases = rows_of(memory, rows), scores[places], [cases[n] for n in going]
            copies, longest, repeats = copies[rows], longest[rows], repeats[rows]
    return [[text.words for text in chosen(own)] if own else [] for own in found]


def is_settled(texts: list[Ended], best_open: float, width: int) -> bool:
    return best_open == -torch.inf or (
        len(texts) >= width and best_open < max(texts).merit and len(chosen(texts)) >= width
    )
