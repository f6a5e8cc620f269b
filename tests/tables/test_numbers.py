import numpy as np
import pandas as pd

from heedful.tables.numbers import number_style, numbers_of


def test_full_width_numbers_are_read_and_a_power_is_not_taken_for_digits():
    cells = pd.Series(["\uff14\uff0e\uff15", "\uff0d\uff13", "\u22122", "10\u00b2"], dtype=str)
    np.testing.assert_array_equal(numbers_of(cells, number_style(cells)), [4.5, -3, -2, np.nan])
