import pytest

from gating.common.errors import UserError
from harness.github.addresses import IssueAddress, parse_issue_address, parse_remote


@pytest.mark.parametrize(
    "pasted",
    [
        "https://github.com/octo/my.lib/issues/7",
        "https://github.com/octo/my.lib/issues/7/",
        "https://github.com/octo/my.lib/issues/7#issuecomment-12",
        "https://github.com/octo/my.lib/issues/7?notification_referrer_id=a/b#top",
        " <http://www.GitHub.com/octo/my.lib/issues/7>\n",
        "github.com/octo/my.lib/issues/7",
        "https://github.com/octo/my.lib/pull/7/files",
    ],
)
def test_a_url_is_understood_as_people_paste_it(pasted):
    assert parse_issue_address(pasted) == IssueAddress("github.com", "octo/my.lib", 7)


def test_the_shorthand_leaves_the_host_to_the_configuration():
    assert parse_issue_address("octo/lib#7") == IssueAddress(None, "octo/lib", 7)


@pytest.mark.parametrize("text", ["Crash, like octo/lib#7", "https://github.com/octo/lib/issues/7 is back", "a/b"])
def test_prose_is_no_address(text):
    assert parse_issue_address(text) is None


@pytest.mark.parametrize("text", ["https://github.com/octo/lib", "https://github.com/octo/../issues/7", "#7", "7"])
def test_a_near_miss_is_refused_rather_than_solved_as_text(text):
    with pytest.raises(UserError, match="OWNER/REPO#N"):
        parse_issue_address(text)


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/Octo/Lib.git",
        "https://me:secret@github.com/octo/lib/",
        "https://me@corp.invalid:secret@github.com/octo/lib.git?token=secret",
        "git@github.com:octo/lib.git",
        "ssh://git@github.com:22/octo/lib.git",
    ],
)
def test_every_form_of_a_remote_gives_one_name_without_credentials(url):
    assert str(parse_remote(url)) == "github.com/octo/lib"


@pytest.mark.parametrize("url", ["", "/srv/lib.git", "../lib", "file:///srv/lib.git"])
def test_a_folder_is_no_remote(url):
    assert parse_remote(url) is None
