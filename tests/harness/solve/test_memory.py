from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from agents.stop import Stop
from agents.task import Result
from benchmarks.support.repos import git, make_repo
from gating.common.errors import UserError
from gating.memory import MAX_LESSON_LENGTH, MAX_LESSONS
from harness.commands.memory import memory
from harness.solve.memory import recall, remember, remembered_repositories
from harness.solve.paths import memory_file

LIB = "127.0.0.1/octo/lib"


def teaching(*lessons, status="verified"):
    return Result(status, Stop.ZERO_RISK, lessons=lessons)


def run(*arguments):
    return CliRunner().invoke(memory, arguments, catch_exceptions=False).output


def test_only_a_verified_result_teaches_and_only_about_its_own_repository():
    remember(LIB, teaching("Sound."))
    remember(LIB, teaching("Unproven.", status="unverified"))
    assert (recall(LIB).lessons, recall("127.0.0.1/other/lib").lessons) == (("Sound.",), ())


def test_memory_keeps_the_newest_lessons_within_its_bounds():
    remember(LIB, teaching(*(f"Lesson {n}" for n in range(50)), "x" * 5000))
    lessons = recall(LIB).lessons
    assert (len(lessons), lessons[-2], len(lessons[-1])) == (MAX_LESSONS, "Lesson 49", MAX_LESSON_LENGTH)


def test_a_lesson_with_half_a_character_is_kept_readably():
    remember(LIB, teaching("Mind \ud83d."))
    assert recall(LIB).lessons == (r"Mind \ud83d.",)


def test_solves_at_the_same_time_lose_no_lesson():
    lessons = {f"Lesson {n}" for n in range(8)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda lesson: remember(LIB, teaching(lesson)), lessons))
    assert set(recall(LIB).lessons) == lessons


@pytest.mark.parametrize("content", ["{", '{"format": 2, "repository": "x", "lessons": []}'])
def test_a_damaged_or_newer_file_is_kept_until_the_user_clears_it(content):
    remember(LIB, teaching("Sound."))
    memory_file(LIB).write_text(content)
    with pytest.raises(UserError, match="damaged"):
        remember(LIB, teaching("More."))
    assert memory_file(LIB).read_text() == content
    run("clear", LIB)
    assert recall(LIB).lessons == ()


def test_a_repository_is_shown_by_any_of_its_names(tmp_path):
    repo = make_repo(tmp_path / "lib", {})
    git(repo, "remote", "add", "origin", "git@127.0.0.1:Octo/lib.git")
    remember(LIB, teaching("Sound."))
    for names in ([], ["octo/lib"], [str(repo)], ["http://127.0.0.1/octo/lib.git"]):
        assert "- Sound." in run("show", *names)


def test_clearing_everything_must_be_asked_for():
    remember(LIB, teaching("Sound."))
    with pytest.raises(UserError, match="--all"):
        run("clear")
    assert remembered_repositories() == [LIB]
    run("clear", "--all")
    assert "Nothing is remembered" in run("show")
