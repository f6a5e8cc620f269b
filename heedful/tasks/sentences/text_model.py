"""A frozen pretrained language model, which gives each word a vector in the context of its sentence."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from heedful.bundle import EXTRAS, Contents
from heedful.errors import UserError
from heedful.features.pretrained import from_pretrained, transformers_for
from heedful.ragged import Floats, Ragged

WORDS_A_WINDOW, MAX_TOKENS, TOKENS_A_PASS = 128, 512, 2_048
PREFIX = "text_model."


@dataclass(frozen=True)
class TextModel:
    """A bundle holds all of it, so that it needs no hub, and never changes with a hub's copy."""

    network: Any
    tokenizer: Any

    @classmethod
    def named(cls, source: str) -> TextModel:
        network, tokenizer = (from_pretrained(loader, source, "encoder") for loader in ("AutoModel", "AutoTokenizer"))
        if network.config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
            raise UserError(f"encoder={source} is not a text encoder with a fast tokenizer, as BERT and MiniLM are.")
        return cls.of(network.half(), tokenizer.backend_tokenizer)

    @classmethod
    def of(cls, network: Any, tokenizer: Any) -> TextModel:
        tokenizer.no_padding()
        tokenizer.enable_truncation(min(MAX_TOKENS, getattr(network.config, "max_position_embeddings", MAX_TOKENS) - 2))
        return cls(network.float().eval().requires_grad_(False), tokenizer)

    def save(self, contents: Contents) -> None:
        config = {key: value for key, value in self.network.config.to_dict().items() if key != "_name_or_path"}
        texts = {"config": [json.dumps(config)], "tokenizer": [self.tokenizer.to_str()]}
        contents.encoders.tables["text_model"] = pd.DataFrame(texts)
        contents.encoders.arrays |= {
            PREFIX + name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().numpy()
            for name, tensor in self.network.state_dict().items()
        }
        contents.facts[EXTRAS] = ["pretrained"]

    @classmethod
    def load(cls, contents: Contents) -> TextModel:
        transformers, stored = transformers_for("This model's encoder"), contents.encoders.tables["text_model"].iloc[0]
        from tokenizers import Tokenizer

        config = transformers.AutoConfig.for_model(**json.loads(stored["config"]))
        network = transformers.AutoModel.from_config(config, trust_remote_code=False)
        arrays = {name: array for name, array in contents.encoders.arrays.items() if name.startswith(PREFIX)}
        network.load_state_dict({name.removeprefix(PREFIX): torch.tensor(array) for name, array in arrays.items()})
        return cls.of(network, Tokenizer.from_str(stored["tokenizer"]))

    @property
    def width(self) -> int:
        return int(self.network.config.hidden_size)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for weights in self.network.state_dict().values():
            digest.update(weights.cpu().numpy().tobytes())
        return digest.hexdigest()

    @torch.no_grad()
    def __call__(self, spellings: list[str], sentences: Ragged) -> Floats:
        """For each of `sentences.values`, the mean state of its tokens, scaled to a mean square of 1."""
        starts = np.flatnonzero(sentences.places % WORDS_A_WINDOW == 0)
        windows = Ragged(sentences.values, np.append(starts, len(sentences.values)))
        texts = [[f" {spellings[row]}" for row in windows[n].tolist()] for n in range(len(windows))]
        encoded = self.tokenizer.encode_batch(texts, is_pretokenized=True)
        order = sorted(range(len(encoded)), key=lambda n: len(encoded[n].ids))
        vectors = torch.zeros(len(sentences.values), self.width)
        while order:
            count = max(1, TOKENS_A_PASS // len(encoded[order[-1]].ids))
            some, order = order[-count:], order[:-count]
            ids, is_token = map(torch.from_numpy, Ragged.from_lists(encoded[n].ids for n in some).padded())
            device = self.network.device
            states = self.network(input_ids=ids.to(device), attention_mask=is_token.to(device)).last_hidden_state
            words = torch.tensor([-1 if w is None else starts[n] + w for n in some for w in encoded[n].word_ids])
            vectors.index_add_(0, words[words >= 0], states.cpu()[is_token][words >= 0])
        return (torch.nn.functional.normalize(vectors) * self.width**0.5).numpy()
