import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.science import compliance
from hazegrid.science.standards import STANDARDS


@given(st.integers(1, 366), st.integers(0, 99))
def test_percentiles_follow_the_us_table_and_chinas_interpolation(count, seed):
    generator = np.random.default_rng(seed)
    values = generator.lognormal(3, 1, count)
    days = generator.permutation(np.r_[values, np.full(366 - count, np.nan)])[:, None]
    # 40 CFR 50, Appendix N, Table 1: the highest of 1 to 50 days, the second of 51 to 100, ...
    nth_highest = np.sort(values)[-((count - 1) // 50 + 1)]
    assert compliance.percentile(days, STANDARDS["us-2024"]).item() == nth_highest
    chinese = compliance.percentile(days, STANDARDS["cn-2012-2"]).item()
    assert chinese == pytest.approx(np.percentile(values, 95))
