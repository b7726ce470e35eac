"""Finding the chain of a misspelt or cut name: character n-grams against a small embedding model."""

import os
import random
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brp.categorisation.categories import AUTOMATIC
from brp.categorisation.directory import chains
from brp.categorisation.matching import SIMILAR, Matcher
from brp.categorisation.words import without_noise, words_of

_PLACES = ["", " PONSONBY", " 4412 RICCARTON", " BONDI JUNCTION NSW", " PETONE NZL"]


def measure() -> dict[str, float]:
    matcher, chance = Matcher(chains([])), random.Random(1)
    names = [chain.name for chain in chains([]) if len("".join(words_of(chain.name))) >= 7] * 10
    damaged = [without_noise(_damaged(chance, name.upper())) for name in names]
    truth = ["".join(words_of(name)) for name in names]

    start = time.perf_counter()
    nearest = matcher.nearest(damaged)
    figures = {
        "merchants_ngram_per_s": len(names) / (time.perf_counter() - start),
        "merchants_ngram_in_top_3": _share(truth, nearest),
    }
    if folder := os.environ.get("EMBEDDING_MODEL"):
        figures |= _embedded(Path(folder), sorted({chain.name for chain in chains([])}), damaged, truth)
    matched = zip(matcher.match(damaged), names, strict=True)
    found = [(match.chain.name, name) for match, name in matched if match and match.confidence >= AUTOMATIC]
    figures |= {
        "merchants_found": len(found) / len(names),
        "merchants_right_when_found": sum(a == b for a, b in found) / len(found),
    }

    if files := sorted(Path(os.environ.get("BRP_REAL_FILES", "absent"), "cards").glob("pcard_*.csv.gz")):
        strangers = pl.concat(pl.read_csv(file, infer_schema=False) for file in files)["merchant"].unique()
        matches = matcher.match(list(map(without_noise, strangers)))
        figures["merchants_foreign_descriptors"] = len(strangers)
        figures["merchants_foreign_matched_by_similarity"] = sum(
            bool(each and each.confidence == SIMILAR) for each in matches
        )
    return figures


def _damaged(chance: random.Random, name: str) -> str:
    """Spoil a name: either make one typing slip and perhaps add a place, or cut off the end."""
    at = chance.randrange(1, len(name) - 1)
    slips = [
        name[:at] + name[at + 1 :],
        name[:at] + chance.choice("AEINRST") + name[at + 1 :],
        name[:at] + name[at + 1] + name[at] + name[at + 2 :],
    ]
    return chance.choice([*(slip + chance.choice(_PLACES) for slip in slips), name[: len(name) * 4 // 5]])


def _embedded(folder: Path, names: list[str], damaged: list[list[str]], truth: list[str]) -> dict[str, float]:
    """Measure the speed and accuracy of the embedding model in `folder` on the damaged names."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")

    def embed_one(text: str) -> Any:
        ids = np.array([[token for token in tokenizer.encode(text).ids if token]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        summed = session.run(None, inputs)[0][0].sum(axis=0)
        return summed / np.linalg.norm(summed)

    def embed(texts: list[str]) -> Any:
        return np.array(list(map(embed_one, texts)))

    known, start = embed(names), time.perf_counter()
    order = np.argsort(-embed([" ".join(words) for words in damaged]) @ known.T, axis=1)[:, :3]
    nearest = [["".join(words_of(names[at])) for at in best] for best in order]
    return {
        "merchants_embedding_per_s": len(truth) / (time.perf_counter() - start),
        "merchants_embedding_in_top_3": _share(truth, nearest),
    }


def _share(truth: list[str], nearest: list[list[str]]) -> float:
    """Return the share of true names that are among their nearest candidates."""
    return sum(name in best for name, best in zip(truth, nearest, strict=True)) / len(truth)
