"""Finds a descriptor's chain: by its opening words, or else by a near spelling of them. In doubt it finds none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import OSA
from sklearn.feature_extraction.text import TfidfVectorizer

from brp.categorisation.categories import by_word
from brp.categorisation.descriptors import merchant_key, words_of
from brp.categorisation.directory import Chain

EXACT, SIMILAR = 0.98, 0.88
_MOST_WORDS, _CANDIDATES, _AT_A_TIME = 5, 3, 2000
_SHORTEST_TO_MISSPELL, _SHORTEST_CUT, _SHORTEST_TAIL = 7, 8, 4
# These chains are named with everyday words or surnames, so beside any other word a match is only a guess.
_COMMON = "GULL SHELL TARGET FARMERS SPARK SPOTLIGHT KATHMANDU DRAKES WENDYS DIDI"
_NOT_A_PURCHASE = {"RENT", "PAYROLL", "SALARY", "WAGES", "DIVIDEND", "MECHANIC", "MOBILE"}
_GUESS = 0.8


@dataclass(frozen=True)
class Match:
    chain: Chain
    confidence: float
    location: str | None = None


class Matcher:
    def __init__(self, chains: Sequence[Chain]) -> None:
        self._by_alias = {"".join(words_of(alias)): chain for chain in chains for alias in (chain.name, *chain.aliases)}
        self.aliases = list(self._by_alias)
        self._tails: dict[str, list[tuple[str, Chain]]] = defaultdict(list)
        """This maps an alias to the other chains whose names add one word to it, as Uber Eats does to Uber."""
        for chain in chains:
            for *head, tail in filter(None, map(words_of, (chain.name, *chain.aliases))):
                if self._by_alias.get("".join(head), chain) is not chain:
                    self._tails["".join(head)].append((tail, chain))
        self._grams = TfidfVectorizer(analyzer="char", ngram_range=(2, 3), lowercase=False, dtype=np.float32)
        self._vectors = self._grams.fit_transform([f"^{alias}" for alias in self.aliases]).T

    def match(self, descriptors: Sequence[list[str]]) -> list[Match | None]:
        """Find each descriptor's chain, or None. A descriptor is given as the words that `without_noise` returns."""
        found = [self._exact(words) for words in descriptors]
        doubtful = [at for at, match in enumerate(found) if not match]
        for start in range(0, len(doubtful), _AT_A_TIME):
            part = doubtful[start : start + _AT_A_TIME]
            for at, candidates in zip(part, self.nearest([descriptors[at] for at in part]), strict=True):
                found[at] = self._similar(descriptors[at], candidates)
        return found

    def nearest(self, descriptors: Sequence[list[str]]) -> list[list[str]]:
        """List, for each descriptor, the aliases that share the most character n-grams with its start."""
        scores = (self._grams.transform(["^" + "".join(words)[:16] for words in descriptors]) @ self._vectors).toarray()
        return [[self.aliases[at] for at in best] for best in np.argsort(-scores, axis=1)[:, :_CANDIDATES]]

    def _exact(self, words: list[str]) -> Match | None:
        """Match a descriptor whose opening words spell an alias."""
        for head, rest in _splits(words):
            if chain := self._by_alias.get(head):
                is_guess = head in _COMMON.split() and merchant_key([head, *rest]) != head
                for tail, longer in self._tails.get(head, ()) if rest else ():
                    is_cut = not rest[1:] and tail.startswith(rest[0])
                    is_near = len(tail) >= _SHORTEST_TAIL and OSA.distance(rest[0], tail) <= 1
                    if is_near or (is_cut and len(rest[0]) >= _SHORTEST_TAIL):
                        return _matched(longer, SIMILAR, rest[1:])
                    is_guess |= is_cut  # NEW WORLD F may be Fuel or Feilding.
                return _matched(chain, _GUESS if is_guess else EXACT, rest)
        return None

    def _similar(self, words: list[str], candidates: list[str]) -> Match | None:
        """Match a descriptor that misspells an alias or cuts it short, provided that only one chain fits."""
        if words[1:] and all(len(word) == 1 for word in words[1:]):  # A surname and initials.
            return None
        whole, fits = merchant_key(words).replace(" ", ""), {}
        for alias in candidates:
            slips = (len(alias) >= _SHORTEST_TO_MISSPELL) + (len(alias) >= 2 * _SHORTEST_TO_MISSPELL)
            if len(whole) >= max(_SHORTEST_CUT, 0.6 * len(alias)) and alias.startswith(whole):
                fits[self._by_alias[alias].name] = alias, list[str]()
            for head, rest in _splits(words) if slips else ():
                if head[:2] == alias[:2] and OSA.distance(head, alias, score_cutoff=slips) <= slips:
                    fits[self._by_alias[alias].name] = alias, rest
        if len(fits) != 1:
            return None
        ((alias, rest),) = fits.values()
        return _matched(self._by_alias[alias], SIMILAR, rest)


def _splits(words: list[str]) -> list[tuple[str, list[str]]]:
    """List each way to split the words into an opening name and the rest, longest name first. A THE is optional."""
    starts = (0, 1) if words[:1] == ["THE"] else (0,)
    return [
        ("".join(words[start:end]), words[end:])
        for start in starts
        for end in range(min(len(words), _MOST_WORDS), start, -1)
    ]


def _matched(chain: Chain, confidence: float, rest: list[str]) -> Match | None:
    """Build a match with its location, unless the remaining words show that it is not a purchase from the chain.

    COLES PLUMBING is not Coles. But a location in the directory, such as Hospital Road, is no sign of another trade.
    """
    after = f" {' '.join(rest)} "
    location = max(
        (name for name in chain.locations if f" {' '.join(words_of(name))} " in after), key=len, default=None
    )
    if _NOT_A_PURCHASE & set(rest) and not chain.category.startswith("UTILITIES"):
        return None
    if not location and (trade := by_word(after)) and trade.partition("/")[0] != chain.category.partition("/")[0]:
        return None
    return Match(chain, EXACT if location and confidence == _GUESS else confidence, location)
