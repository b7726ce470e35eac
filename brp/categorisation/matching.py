"""Finds a descriptor's chain: by its opening words, or else by a near spelling of them. In doubt it finds none."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz.distance import OSA
from sklearn.feature_extraction.text import TfidfVectorizer

from brp.categorisation.categories import first_level
from brp.categorisation.directory import Branch, Chain
from brp.categorisation.localities import place_at_end, place_of_branch
from brp.categorisation.words import (
    is_personal,
    is_where,
    merchant_key,
    names_a_person,
    trade_in,
    without_address,
    word_list,
    words_of,
)

EXACT, SIMILAR, GUESS = 0.98, 0.88, 0.8
_MOST_WORDS, _CANDIDATES, _AT_A_TIME = 5, 3, 2000
_SHORTEST_TO_MISSPELL, _SHORTEST_CUT, _SHORTEST_TAIL = 7, 8, 4
_MOST_INITIALS = 3
_GLUED_COUNTRY = re.compile(r"(?<=.{5})(?:COM|CO)?(?:AUS?|NZ)$")
_NOT_A_PURCHASE = {"RENT", "PAYROLL", "SALARY", "WAGES", "DIVIDEND"}
_BILLERS = ("UTILITIES", "FINANCE", "GOVERNMENT", "HOME/RENT", "HEALTH/FITNESS", "ENTERTAINMENT/MEDIA")
"""Chains in these categories are paid from an account, as people are. A shop seldom is."""
_ROUTES_TO_PEOPLE = ("transfer", "payment")


@dataclass(frozen=True)
class Match:
    chain: Chain
    confidence: float
    others: list[str]
    """These are the descriptor's other words, which may say where the branch is."""
    is_whole: bool = False
    """If true, the descriptor is the chain's name, spelt right, with nothing after it but where the branch is."""
    is_distinctive: bool = False
    """If true, the name is spelt right, and is no everyday word, person's name or set of initials."""

    def branch(self, country: str | None) -> Branch | None:
        """Give the branch that the bank's directory lists or, failing that, one in the locality that is named."""
        listed = _listed_branch(self.chain, self.others)
        if listed and listed.location.location_precision:
            return listed
        location = place_of_branch(self.others, country) if self.chain.has_shops else None
        if listed:
            return replace(listed, location=replace(location or listed.location, locality=listed.location.locality))
        return Branch(location) if location else None


class Matcher:
    def __init__(self, chains: Sequence[Chain]) -> None:
        self._by_alias = {"".join(words_of(alias)): chain for chain in chains for alias in (chain.name, *chain.aliases)}
        self.aliases = list(self._by_alias)
        self._tails: dict[str, list[tuple[str, Chain]]] = defaultdict(list)
        """This maps an alias to the other chains whose names add one word to it, as Uber Eats does to Uber."""
        self._first_words = set[str]()
        """One of these alone is no cut name: AUSTRALIA is not Australia Post."""
        for chain in chains:
            for *head, tail in filter(None, map(words_of, (chain.name, *chain.aliases))):
                self._first_words.update(head[:1])
                if self._by_alias.get("".join(head), chain) is not chain:
                    self._tails["".join(head)].append((tail, chain))
        self._starts = {key for alias in self.aliases for key in (alias[:4], f"{alias[:2]} {alias[5:7]}")}
        self._grams = TfidfVectorizer(analyzer="char", ngram_range=(2, 3), lowercase=False, dtype=np.float32)
        self._vectors = self._grams.fit_transform([f"^{alias}" for alias in self.aliases]).T

    def match(self, descriptors: Sequence[list[str]], routes: Sequence[str | None] = ()) -> list[Match | None]:
        """Find each descriptor's chain, or None. A descriptor is given as the words that `without_noise` returns.

        `routes` says how the money of each one moved. Where it may have gone to a person, a name must be spelt right.
        """
        routes = routes or [None] * len(descriptors)
        found = [self._exact(words, route) for words, route in zip(descriptors, routes, strict=True)]
        doubtful = [at for at, match in enumerate(found) if not match and routes[at] not in _ROUTES_TO_PEOPLE]
        doubtful = [at for at in doubtful if self._starts_like_an_alias(descriptors[at])]
        for start in range(0, len(doubtful), _AT_A_TIME):
            part = doubtful[start : start + _AT_A_TIME]
            for at, candidates in zip(part, self.nearest([descriptors[at] for at in part]), strict=True):
                found[at] = self._similar(descriptors[at], candidates)
        return found

    def nearest(self, descriptors: Sequence[list[str]]) -> list[list[str]]:
        """List, for each descriptor, the aliases that share the most character n-grams with its start."""
        scores = (self._grams.transform(["^" + "".join(words)[:16] for words in descriptors]) @ self._vectors).toarray()
        best = np.argpartition(-scores, _CANDIDATES, axis=1)[:, :_CANDIDATES]
        return [[self.aliases[at] for at in each] for each in best.tolist()]

    def _starts_like_an_alias(self, words: list[str]) -> bool:
        """Rule out most names cheaply. After one slip, a name has an alias's first four letters, or its next ones."""
        text = "".join(words)
        return any(
            each[:4] in self._starts or any(f"{each[:2]} {each[at : at + 2]}" in self._starts for at in (4, 5, 6))
            for each in {text, text.removeprefix("THE")}
        )

    def _exact(self, words: list[str], route: str | None) -> Match | None:
        """Match a descriptor whose opening words spell an alias."""
        for spelt, rest in _splits(words):
            head = spelt if spelt in self._by_alias or spelt[-1] not in "USZ" else _GLUED_COUNTRY.sub("", spelt)
            if not (chain := self._by_alias.get(head)):
                continue
            if head == "BP" and (billed := self._exact(rest, "payment")) and billed.chain.category.startswith(_BILLERS):
                return billed  # Some banks write BP for a bill payment.
            if _may_be_a_person(head, words[: len(words) - len(rest)], rest, chain, route) or _is_a_place(head, rest):
                return None
            is_whole = _is_only_where(rest)
            is_guess = head in word_list("everyday_chains") and not is_whole
            for tail, longer in self._tails.get(head, ()) if rest else ():
                is_cut = not rest[1:] and tail.startswith(rest[0])
                is_near = len(tail) >= _SHORTEST_TAIL and OSA.distance(rest[0], tail) <= 1
                if is_near or (is_cut and len(rest[0]) >= _SHORTEST_TAIL):
                    return _matched(longer, SIMILAR, rest[1:])
                is_guess |= is_cut  # NEW WORLD F may be Fuel or Feilding.
            is_ordinary = head in word_list("everyday_chains") or len(head) == 1
            is_shared = head in word_list("personal_chains") or len(head) <= _MOST_INITIALS
            before = [] if rest or "".join(words).startswith(head) else words[:1]
            return _matched(
                chain,
                GUESS if is_guess else EXACT,
                rest or before,
                is_whole and not is_ordinary,
                not (is_ordinary or is_shared),
            )
        return None

    def _similar(self, words: list[str], candidates: list[str]) -> Match | None:
        """Match a descriptor that misspells an alias or cuts it short, provided that only one chain fits."""
        start = "".join(words[1:] if words[:1] == ["THE"] else words)[:2]
        candidates = [alias for alias in candidates if alias.startswith((start, "THE"))]
        if not candidates or names_a_person(words):
            return None
        whole, fits = merchant_key(words).replace(" ", ""), {}
        for alias in candidates:
            if alias in word_list("personal_chains") and words[0] == alias.removesuffix("S"):  # MCDONALD is a surname.
                continue
            if alias in word_list("everyday_chains"):
                continue
            letters = len(alias.removeprefix("THE"))
            slips = (letters >= _SHORTEST_TO_MISSPELL) + (letters >= 2 * _SHORTEST_TO_MISSPELL)
            is_cut = alias.startswith(whole) and whole not in self._first_words
            if is_cut and len(whole) >= max(_SHORTEST_CUT, 0.6 * len(alias)):
                fits[self._by_alias[alias].name] = alias, list[str]()
            # One letter of a state's name is no slip: SERVICENOW is not Service NSW.
            for head, rest in _splits(words) if slips and alias[-3:] not in word_list("suffixes") else ():
                is_near = head[:2] == alias[:2] and OSA.distance(head, alias, score_cutoff=slips) <= slips
                if is_near and head not in word_list("plain_trades"):  # CAR PARK is spelt right, and is not Care Park.
                    fits[self._by_alias[alias].name] = alias, rest
        if len(fits) != 1:
            return None
        ((alias, rest),) = fits.values()
        if _is_a_place(alias, rest):
            return None
        chain = self._by_alias[alias]
        return _matched(chain, SIMILAR if _is_explained(rest, chain) else GUESS, rest)


def _splits(words: list[str]) -> list[tuple[str, list[str]]]:
    """List each way to split the words into an opening name and the rest, longest name first.

    A THE or a place may stand before the name, as in PETONE PAK N SAVE.
    """
    starts = (0, 1) if words[:1] == ["THE"] or not word_list("places").isdisjoint(words[:1]) else (0,)
    return [
        ("".join(words[start:end]), words[end:])
        for start in starts
        for end in range(min(len(words), _MOST_WORDS), start, -1)
    ]


def _may_be_a_person(head: str, name: list[str], rest: list[str], chain: Chain, route: str | None) -> bool:
    """Say whether words that spell a chain's name, such as Z or COLES, may just as well begin a person's."""
    is_initials = all(len(word) == 1 for word in name)
    if route in ("card", "bill") or not (is_initials or head in word_list("personal_chains")):
        return False
    trade = trade_in(rest)
    if not word_list("suffixes").isdisjoint(rest) or (trade and first_level(trade) == first_level(chain.category)):
        return False
    if route in _ROUTES_TO_PEOPLE:
        return bool(rest) or not chain.category.startswith(_BILLERS)
    shows_a_branch = any(map(is_where, rest)) or without_address(rest) != rest or _listed_branch(chain, rest)
    if not rest or shows_a_branch or place_at_end(rest, 0, False).location:
        return False
    return is_initials or is_personal(rest[0]) or (len(rest) == 1 and rest[0] in word_list("family_names"))


def _is_a_place(head: str, rest: list[str]) -> bool:
    """Say whether a chain's name, which is a surname too, is here the name of a street or a town, as in COLES BAY.

    It is not if the next word only begins the name of a branch, as in COLES BAY ST and COLES BAY VILLAGE.
    """
    may_name_a_place = head in word_list("personal_chains") and len(head) > _MOST_INITIALS
    if not may_name_a_place or word_list("named_after").isdisjoint(rest[:1]):
        return False
    return (word_list("streets") | word_list("centres")).isdisjoint(rest[1:2])


def _is_explained(rest: list[str], chain: Chain) -> bool:
    """Say whether what follows a misspelt name is nothing, a branch or a trade.

    Any other word may belong to another business, whose name is spelt right: NET WORLD SPORTS is not New World.
    """
    words = without_address(rest)
    return bool(
        not words or is_where(words[0]) or _is_only_where(rest) or _listed_branch(chain, rest) or trade_in(rest)
    )


def _matched(
    chain: Chain, confidence: float, rest: list[str], is_whole: bool = False, is_distinctive: bool = False
) -> Match | None:
    """Build a match, unless the remaining words show that it is not a purchase from the chain.

    COLES PLUMBING is not Coles. But an address, a landmark or a location in the directory is no sign of another trade.
    """
    if _NOT_A_PURCHASE & set(rest) and not chain.category.startswith(_BILLERS):
        return None
    if chain.category.startswith(_BILLERS) and not word_list("venues").isdisjoint(without_address(rest)[:1]):
        return None
    is_listed = bool(_listed_branch(chain, rest))
    landmarks = word_list("landmarks") if confidence != GUESS else frozenset()
    trade = trade_in([word for word in without_address(rest) if word not in landmarks])
    if trade and not is_listed and first_level(trade) != first_level(chain.category):
        return None
    return Match(
        chain, EXACT if is_listed and confidence == GUESS else confidence, rest, is_whole or is_listed, is_distinctive
    )


def _is_only_where(rest: list[str]) -> bool:
    return all(map(is_where, without_address(rest[: place_at_end(rest, 0, False).start])))


def _listed_branch(chain: Chain, rest: list[str]) -> Branch | None:
    after = f" {' '.join(rest)} "
    named = (each for each in chain.branches if f" {' '.join(words_of(each.location.locality or ''))} " in after)
    return max(named, key=lambda each: len(each.location.locality or ""), default=None)
