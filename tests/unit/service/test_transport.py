import httpx
import pytest

from hazegrid.client import Client
from hazegrid.settings import Settings

URL = "http://192.0.2.1:8000"


@pytest.mark.parametrize(("url", "is_direct"), [(None, True), (URL, False)])
def test_the_homes_service_is_reached_without_a_proxy(tmp_path, monkeypatch, url, is_direct):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    settings = Settings(home=tmp_path, url=url, api_key="key-for-tests")
    settings.url_file.write_text(URL)
    with Client.from_settings(settings) as client:
        transport = client.http._transport_for_url(httpx.URL(URL))
        assert (transport is client.http._transport) == is_direct
