"""The words that are published with a patch: a title, a commit message, and a description for the reviewer."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from agents.task import Result
from harness.github.markdown import break_references, code, name_in, prose
from harness.solve.findings import BROKEN, VERDICTS, Finding, not_shown, shown
from harness.solve.hint import without_hint
from harness.solve.issue import Issue

_LONGEST_TITLE = 120
_LONGEST_TEXT = 4000
_LONGEST_BODY = 60_000  # GitHub takes 65,536 characters.
_FOOTER = "A language model wrote this change, through the srma coding agent."


@dataclass(frozen=True)
class Description:
    """Of one commit, which holds the patches of `results`: a solve's or a revision's, and any revisions of that.

    Only our own words are Markdown. Whatever a model has quoted of the private `hint` is taken out.
    """

    results: Sequence[Result]
    fallback_title: str
    hint: str = ""

    @property
    def title(self) -> str:
        summary = self.results[0].summary
        title = " ".join(self._public(summary.title if summary else "").split()) or self.fallback_title
        return break_references(textwrap.shorten(title, _LONGEST_TITLE, placeholder="…"))

    @property
    def commit_message(self) -> str:
        texts = [text for each in self.results if each.summary for text in (each.summary.cause, each.summary.change)]
        lines = break_references("\n\n".join(filter(None, map(self._public, texts)))).splitlines()
        wrapped = (textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in lines)
        return "\n".join([self.title, "", *wrapped]).strip()

    def for_pull_request(self, issue: Issue, commit: str) -> str:
        """Only a verified patch closes the issue."""
        first, *revisions = (result.status for result in self.results)
        closes = first == "verified" and "unverified" not in revisions
        opening = f"{'Fixes' if closes else 'See'} #{issue.online.number}." if issue.online else ""
        return f"{self.body(opening)} The evidence is for {commit}."

    def body(self, opening: str) -> str:
        sections = [opening]
        for number, result in enumerate(self.results):
            is_superseded = any(later.evidence for later in self.results[number + 1 :])
            sections += [f"## Revision {number}" if number else "", *self._sections(result, is_superseded)]
        text = "\n\n".join(filter(None, sections))
        if len(text) > _LONGEST_BODY:
            text = text[:_LONGEST_BODY].rpartition("\n")[0] + "\n\n…"  # No code span passes the end of a line.
        return f"{text}\n\n---\n\n{_FOOTER}"

    def _sections(self, result: Result, is_superseded: bool) -> list[str]:
        summary, verdict = result.summary, "" if is_superseded else f"**{VERDICTS[result.status]}**"
        texts = {"Cause": summary.cause, "Change": summary.change} if summary else {"Change": result.account}
        sections = {heading: prose(self._public(text)) for heading, text in texts.items()} | {
            "Evidence": f"{verdict}\n\n{self._list(shown(result, is_superseded))}".strip(),
            "What was not shown": self._list(not_shown(result)),
        }
        return [f"### {heading}\n\n{text}" for heading, text in sections.items() if text]

    def _list(self, findings: list[Finding]) -> str:
        lines = []
        for finding in findings:
            lines.append(f"- {prose(' '.join(self._public(finding.text).split()))}")
            lines += [f"  - {code(self._public(name))}" for name in finding.first_names]
        return "\n".join(lines)

    def _public(self, text: str) -> str:
        text = without_hint(text, self.hint)
        return text.strip() if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def broken_tests_in(description: str) -> tuple[str, ...]:
    """The tests that a pull request's `description` lists as broken."""
    listed = re.search(rf"^- {BROKEN}: \d+((?:\r?\n  - `.*`)+)", description, re.MULTILINE)
    return tuple(map(name_in, re.findall("`.*`", listed[1]))) if listed else ()


def closing_no_issue(description: str) -> str:
    """A pull request's `description` without srma's "Fixes #N". A person's description stays as it is."""
    return re.sub(r"\AFixes(?= #\d+\.)", "See", description) if _FOOTER in description else description
