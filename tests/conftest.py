import os

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_font_cache(tmp_path_factory):
    os.environ["SYNTHGEN_CACHE"] = str(tmp_path_factory.mktemp("font-cache"))
