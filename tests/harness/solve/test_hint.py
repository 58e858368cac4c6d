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
