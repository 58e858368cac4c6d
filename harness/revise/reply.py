"""Answers feedback on GitHub, with a commit and a comment."""

from dataclasses import replace
from pathlib import Path

from harness.github.access import Writers
from harness.github.client import GitHub
from harness.github.reviews import Discussion, reply_marker
from harness.revise.branch import PullRequestBranch
from harness.solve.commits import Author
from harness.solve.description import Description, closing_no_issue
from harness.solve.hint import check_patch_has_no_hint
from harness.solve.record import Record
from harness.solve.solution import Solution


def reply(
    github: GitHub, branch: PullRequestBranch, author: Author, record: Record, solution: Solution, patch_file: Path
) -> str:
    """Returns the pull request's URL. A second call does only what the first left undone. Raises UserError."""
    check_patch_has_no_hint(patch_file, record.hint)
    pull_request, tested = branch.pull_request, record.base.commit or ""
    description = Description([*record.earlier, solution.result], "Address review feedback", record.hint)
    body = pull_request.body or ""
    if solution.result.status == "unverified" and closing_no_issue(body) != body:
        github.update_pull_request(pull_request, pull_request.base.ref, closing_no_issue(body))
    commit = record.pushed_commit or branch.add_commit(author, tested, patch_file, description.commit_message)
    replace(record, pushed_commit=commit).save(solution.folder)
    if commit not in Discussion(github, pull_request, Writers(github, pull_request.repository)).replies():
        opening = f"{reply_marker(commit, record.feedback.keys)}\n\nAdded {commit}."
        if branch.parent_of(commit) != tested:
            opening += f" The branch moved meanwhile. The tests ran on {tested} with this change, and nothing newer."
        github.add_comment(pull_request, description.body(opening))
    return pull_request.html_url
