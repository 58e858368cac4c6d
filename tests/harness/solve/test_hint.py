import pytest

from gating.common.errors import UserError
from harness.solve.hint import check_patch_has_no_hint, without_hint

HINT = "return a + b\nOur largest customer hit this in their billing job."


def test_a_patch_may_follow_the_hint_but_not_quote_it(tmp_path):
    (patch := tmp_path / "patch.diff").write_text("+    return a + b\n")
    check_patch_has_no_hint(patch, HINT)
    patch.write_text("+    # our largest customer hit this\n+    # in their billing job\n")
    with pytest.raises(UserError, match="quotes your hint"):
        check_patch_has_no_hint(patch, HINT)


@pytest.mark.parametrize(
    ("text", "published"),
    [
        ("Why: our largest customer hit this in their billing job.", "Why: …."),
        ("As our **largest** customer hit this, it is urgent.", "As …, it is urgent."),
        ("The largest customer id overflowed.", "The largest customer id overflowed."),
    ],
)
def test_a_quote_is_cut_also_if_it_is_partial_or_has_other_punctuation(text, published):
    assert without_hint(text, HINT) == published


@pytest.mark.parametrize(
    ("hint", "quote"),
    [
        (f"It fails with sk-{'madeUp4Tests' * 2}.", f"sk-{'madeUp4Tests' * 2}"),
        ("Try password=madeUp123, on staging", "madeUp123"),
        ("See postgres://app:madeUp123@db.invalid/app", "madeUp123"),
        ("先看加法。我们最大的客户在计费时遇到了这个问题。", "最大的客户在计费时遇到了"),
    ],
)
def test_a_secret_of_one_word_and_text_without_spaces_are_never_published(tmp_path, hint, quote):
    assert without_hint(f"Use '{quote}' here", hint) == "Use '…' here"
    (patch := tmp_path / "patch.diff").write_text(f"+log_in('{quote}')\n", encoding="utf-8")
    with pytest.raises(UserError, match="quotes your hint"):
        check_patch_has_no_hint(patch, hint)
