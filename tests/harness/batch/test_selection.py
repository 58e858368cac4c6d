import pytest

from evaluation.datasets.instance import Instance
from gating.common.errors import UserError
from harness.batch.selection import Selection

INSTANCES = [Instance(f"{repo}-{number}", "issue", "image") for repo in ("django", "sympy") for number in range(10)]


def ids(selection, instances=INSTANCES, seed=0):
    return [instance.id for instance in selection.choose(instances, seed)]


def test_each_part_narrows_the_choice():
    assert ids(Selection(["sympy-1", "django-2", "sympy-1"])) == ["django-2", "sympy-1"]
    assert ids(Selection(match="^sym", slice="-5::2")) == ["sympy-5", "sympy-7", "sympy-9"]


def test_a_sample_depends_on_the_seed_alone_and_grows_by_adding():
    five = set(ids(Selection(sample=5)))
    assert len(five) == 5
    assert five == set(ids(Selection(sample=5), INSTANCES[::-1])) != set(ids(Selection(sample=5), seed=1))
    assert five < set(ids(Selection(sample=8)))


@pytest.mark.parametrize(
    ("selection", "complaint"),
    [
        (Selection(["django-1", "flask-1"]), "no instance flask-1"),
        (Selection(match="("), "not a regular expression"),
        (Selection(match="flask"), "None of the 20"),
        (Selection(slice="5"), "not START:STOP"),
        (Selection(slice="::0"), "not START:STOP"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_refused(selection, complaint):
    with pytest.raises(UserError, match=complaint):
        ids(selection)
