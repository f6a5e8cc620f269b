import pytest

from heedful.evaluation.figures import signed


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ((0.0123, -0.004, 0.03), ["+0.012", "-0.004", "+0.030"]),
        ((0.0004, -0.00002, 0.001), ["+0.00040", "-0.00002", "+0.00100"]),
        ((-1e-12, 0.0, 0.5), ["0", "0", "+0.500"]),
    ],
)
def test_a_gain_has_the_digits_that_show_its_sign(values, written):
    assert signed(*values) == written
