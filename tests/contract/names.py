"""The members as pytest's parameters. The GPU check imports `members` where there is no pytest."""

import pytest

from tests.contract.members import MEMBERS

NAMES = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MEMBERS]
