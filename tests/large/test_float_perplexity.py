import pytest

from tests.support.perplexity import assert_as_transformers
from tests.support.real_models import plain_build


@pytest.mark.large
def test_at_float32_perplexity_is_that_of_transformers_to_four_digits(tmp_path):
    assert_as_transformers(plain_build(tmp_path, "float32"), within=1e-4)
