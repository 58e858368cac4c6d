import pytest

from gating.workspace.file_names import is_named_like_a_test


@pytest.mark.parametrize(
    "path",
    [
        "tests/admin/models.py",
        "sympy/core/tests/test_basic.py",
        "testing/python/integration.py",
        "test_requests.py",
        "pkg/conftest.py",
        "app/tests.py",
        "server/handler_test.go",
        "src/button.test.tsx",
        "core/src/test/java/Thing.java",
    ],
)
def test_tests_and_their_data_are_recognised(path):
    assert is_named_like_a_test(path)


@pytest.mark.parametrize(
    "path",
    [
        "django/test/client.py",
        "src/_pytest/unittest.py",
        "sympy/utilities/randtest.py",
        "numpy/testing/utils.py",
        "django/core/management/commands/test.py",
        "contests/latest.py",
        "setup.cfg",
    ],
)
def test_product_code_with_test_in_its_name_is_not_a_test(path):
    assert not is_named_like_a_test(path)
