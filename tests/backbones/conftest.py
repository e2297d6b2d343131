import pytest

from tests.support.weights import make_image_text_folder


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    return make_image_text_folder(tmp_path_factory.mktemp("siglip"))
