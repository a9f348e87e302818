from rushlight.models.library import ModelLibrary
from tests.support.perplexity import assert_as_transformers


def test_perplexity_is_that_of_transformers_on_the_same_text_and_windows(smollm2_install):
    installed = ModelLibrary(smollm2_install).installed("smollm2-135m:built-int8")
    assert_as_transformers(installed.files, within=0.005)
