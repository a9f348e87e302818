from threading import Event

from rushlight.models.library import ModelLibrary
from rushlight.service.service import Service


def test_a_real_load_is_reported_once_and_only_ever_forwards(tiny_home):
    heard, model = [], ModelLibrary(tiny_home).installed("tiny")
    service = Service(on_loading=heard.append)
    for _ in range(2):
        with service.use(model, Event()):
            pass
    *loads, end = heard
    percents = [load.percent for load in loads]
    assert end is None and all(load.model == model for load in loads)
    assert percents == sorted(set(percents)) and (percents[0], percents[-1]) == (0, 100)
