"""Ranks test files by how well their words match a change and an issue. This runs no test and calls no model.

Several weak signals each score every test file, and their scores are added. No one of them is enough: Django's tests
are not named after its modules, and a private helper is named in no test.
"""

import math
import re
import sys
import threading
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from pathlib import PurePosixPath

Touched = Mapping[str, Collection[str]]
"""Changed paths, each with the dotted names of its changed definitions."""

Scores = Mapping[str, float]

IDENTIFIER = re.compile(r"[A-Za-z_]\w+")
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
DEFINITION = re.compile(r"^[ \t]*(?:async def|def|class) (\w+)", re.MULTILINE)
TOP_DEFINITION = re.compile(r"^(?:async def|def|class) (\w+)", re.MULTILINE)
IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]{0,5000}\)|.*)", re.MULTILINE)

ReadFiles = Callable[[Collection[str]], Mapping[str, bytes]]
"""The content of those of the paths that exist."""

_indexing = threading.BoundedSemaphore(2)
"""Building an index holds all the tests in memory, and under the GIL more at once would be no quicker."""


class WordIndex:
    """Ranks the `tests`. Every episode of a batch holds one for as long as it runs, so terms are kept packed."""

    def __init__(self, read: ReadFiles, tests: Sequence[str]) -> None:
        self._read = read
        with _indexing:
            texts = self._texts(tests)
            self._identifiers = _BM25((path, IDENTIFIER.findall(text)) for path, text in texts.items())
            self._titles = _BM25((path, _words(*DEFINITION.findall(text))) for path, text in texts.items())
            self._imports = _BM25((path, _imported(text)) for path, text in texts.items())
            self._paths = _BM25((path, _path_terms(path)) for path in texts)

    def rank(self, touched: Touched, issue: str = "") -> list[str]:
        """Every test file, the most relevant first."""
        signals = self._signals(touched, issue)
        return sorted(self._paths.documents, key=lambda path: -sum(scores.get(path, 0) for scores in signals))

    def _signals(self, touched: Touched, issue: str) -> list[Scores]:
        symbols = {part for names in touched.values() for name in names for part in name.split(".")}
        sources = self._texts([path for path in touched if path.endswith(".py")]).values()
        neighbours = {name for source in sources for name in TOP_DEFINITION.findall(source)}
        return [
            self._paths.scores(term for path in touched for term in _path_terms(path)),
            self._imports.scores(module for path in touched for module in _modules(path)),
            self._identifiers.scores(symbols | self._callers_of_unnamed_symbols(sources, symbols)),
            self._identifiers.scores(neighbours),
            self._titles.scores(_words(*symbols, *(PurePosixPath(path).stem for path in touched))),
            self._identifiers.scores(IDENTIFIER.findall(issue)),
            self._titles.scores(_words(issue)),
            self._paths.scores(_words(*symbols, issue.strip().partition("\n")[0])),
        ]

    def _callers_of_unnamed_symbols(self, sources: Iterable[str], symbols: set[str]) -> set[str]:
        """If no test names a changed symbol, tests may still name the definitions in its file that use it."""
        unnamed = {symbol for symbol in symbols if symbol not in self._identifiers}
        bodies = [body for source in sources for body in _bodies(source)]
        return {name for name, body in bodies if unnamed.intersection(IDENTIFIER.findall(body))}

    def _texts(self, paths: Sequence[str]) -> dict[str, str]:
        contents = self._read(paths)
        return {path: contents.get(path, b"").decode(errors="replace") for path in paths}


class _BM25:
    """BM25 over documents that are lists of terms, scaled so that the best scores 1."""

    SATURATION = 1.5
    LENGTH_PENALTY = 0.4

    def __init__(self, documents: Iterable[tuple[str, list[str]]]) -> None:
        self.documents: list[str] = []
        lengths = []
        found: dict[str, array[int]] = defaultdict(lambda: array("I"))
        for number, (name, terms) in enumerate(documents):
            self.documents.append(name)
            lengths.append(len(terms))
            for term, count in Counter(terms).items():
                found[term].extend((number, count))
        self._postings = {sys.intern(term): numbers.tobytes() for term, numbers in found.items()}
        mean_length = max(sum(lengths), 1) / max(len(lengths), 1)
        self._damping = [self.SATURATION * (1 + self.LENGTH_PENALTY * (size / mean_length - 1)) for size in lengths]

    def __contains__(self, term: str) -> bool:
        return term in self._postings

    def scores(self, query: Iterable[str]) -> Scores:
        totals: dict[str, float] = defaultdict(float)
        for term in sorted(self._postings.keys() & set(query)):
            postings = array("I", self._postings[term])
            numbers, counts = postings[::2], postings[1::2]
            rarity = math.log((1 + len(self.documents)) / len(numbers))
            for number, count in zip(numbers, counts, strict=True):
                totals[self.documents[number]] += rarity * (count / (count + self._damping[number]))
        best = max(totals.values(), default=1)
        return {name: total / best for name, total in totals.items()}


def interleave(rankings: Iterable[Sequence[str]]) -> list[str]:
    """Every ranking's first, then every ranking's second, and so on, so that each patch gets its own best tests."""
    return list(dict.fromkeys(path for row in zip_longest(*rankings) for path in row if path))


def _bodies(source: str) -> list[tuple[str, str]]:
    """Each definition's name, with the text up to the next one."""
    pieces = DEFINITION.split(source)
    return list(zip(pieces[1::2], pieces[2::2], strict=True))


def _words(*texts: str) -> list[str]:
    return [word for text in texts for identifier in IDENTIFIER.findall(text) for word in _words_of(identifier)]


@lru_cache(1 << 16)
def _words_of(identifier: str) -> tuple[str, ...]:
    return tuple(word.lower().removesuffix("s") for word in WORD.findall(identifier))


def _path_terms(path: str) -> list[str]:
    """The words of a path, and its subject as a whole, which `query.py` shares with `test_query.py`."""
    stem = PurePosixPath(path).with_suffix("")
    parts = [[word for word in _words(part) if word not in ("test", "unittest", "init")] for part in stem.parts]
    subjects = ["/" + "".join(part) for part in parts if part]
    return [word for part in parts for word in part] + subjects + ["=" + subject for subject in subjects[-1:]]


def _imported(text: str) -> list[str]:
    modules = []
    for package, names in IMPORT.findall(text):
        modules += [package, *(f"{package}.{name}".strip(".") for name in re.findall(r"[\w.]+", names))]
    return modules


def _modules(path: str) -> list[str]:
    """The names by which `path` and its package may be imported, whichever folder is the root of imports."""
    parts = [part for part in PurePosixPath(path).with_suffix("").parts if part != "__init__"]
    names = [parts, parts[1:]]
    return [".".join(name) for name in names + [name[:-1] for name in names if len(name) > 2] if name]
