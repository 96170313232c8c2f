import pytest

from evomesh.config.paths import FORMAT_VERSION, Home
from evomesh_launcher.home_setup import _stamp


@pytest.mark.parametrize("released", range(1, FORMAT_VERSION))
def test_home_of_every_released_format_is_taken_and_stamped_anew(tmp_path, released):
    home = Home(tmp_path)
    home.format_file.write_text(f"{released}\n")
    _stamp(home)
    assert home.format_file.read_text() == f"{FORMAT_VERSION}\n"
