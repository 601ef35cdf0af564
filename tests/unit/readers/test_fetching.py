import os
import time
import traceback
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from aiobotocore.session import AioSession
from aiobotocore.utils import AioIMDSRegionProvider

from hazegrid import limits
from hazegrid.cli.fetching import web
from hazegrid.cli.fetching.addresses import Address
from hazegrid.cli.fetching.cache import Cache
from hazegrid.cli.fetching.fetcher import Fetcher
from hazegrid.cli.fetching.outcomes import Absent, Hidden
from hazegrid.errors import Forbidden, Invalid, Problem, TooLarge, Unavailable
from tests.harness import free_port
from tests.hosts import Host

BODY = b"station_id,period,pm25\nA,2020,12.5\nB,2020,31.25\n"
SECRET = "s3cr3t/+&key"


@pytest.fixture
def host():
    with Host() as host:
        host.files["/data/a.csv"] = BODY
        yield host


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that would have been slept."""
    slept = []
    clock = SimpleNamespace(sleep=lambda s: s and slept.append(s))
    for module in ("hazegrid.cli.fetching.fetcher", "tenacity.nap"):
        monkeypatch.setattr(f"{module}.time", clock)
    return slept


@pytest.fixture
def fetch(tmp_path):
    def fetch(place, mirror=None, **headers):
        address = Address(place, tuple(headers.items()))
        return Fetcher(Cache(tmp_path / "cache"), mirror).fetch([address], "test")[address]

    return fetch


@pytest.fixture(params=["http", "s3"])
def place(request, host, monkeypatch, tmp_path):
    """The file's address. A search for AWS credentials fails the test before it could begin."""
    if request.param == "http":
        return f"{host.url}/data/a.csv"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {"ENDPOINT_URL": host.url, "EC2_METADATA_DISABLED": "true", "DEFAULTS_MODE": "auto"}
    variables |= dict.fromkeys(["CONFIG_FILE", "SHARED_CREDENTIALS_FILE"], str(tmp_path / "none"))
    for name, text in variables.items():
        monkeypatch.setenv(f"AWS_{name}", text)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def refuse(*_):
        raise AssertionError("botocore went looking")

    monkeypatch.setattr(AioSession, "get_credentials", refuse)
    monkeypatch.setattr(AioIMDSRegionProvider, "provide", refuse)
    return "s3://data/a.csv"


def test_a_file_is_fetched_once_and_again_when_it_is_revised(host, fetch, place):
    first = fetch(place)
    assert (first.read_bytes(), first.name) == (BODY, "a.csv")
    host.requests.clear()
    assert fetch(place) == first
    assert host.statuses == ([304] if place.startswith("http") else [200])  # S3's is a HEAD
    host.files["/data/a.csv"] = revised = BODY.replace(b"12.5", b"13.5")
    assert fetch(place).read_bytes() == revised
    assert first.read_bytes() == BODY


@pytest.mark.parametrize(("validator", "status"), [("Last-Modified", 304), (None, 200)])
def test_a_revision_is_noticed_without_an_etag(host, fetch, validator, status):
    host.validator, url = validator, f"{host.url}/data/a.csv"
    assert fetch(url) == fetch(url)
    assert host.statuses == [200, status]
    host.files["/data/a.csv"] = BODY * 2
    assert fetch(url).read_bytes() == BODY * 2


def test_the_waits_grow_until_the_host_answers(host, fetch, place, waits):
    host.script["/data/a.csv"] += [(500, {}), (502, {}), (503, {})]
    assert fetch(place).read_bytes() == BODY
    assert waits == pytest.approx([1, 2, 4], rel=0.25)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_for(host, fetch, place, waits, as_date):
    after = formatdate(time.time() + 40, usegmt=True) if as_date else "40"
    host.script["/data/a.csv"].append((429, {"Retry-After": after}))
    assert fetch(place).read_bytes() == BODY
    assert waits == pytest.approx([40], abs=10)


def test_a_long_retry_after_holds_for_later_runs_too(host, fetch, place, waits):
    host.script["/data/a.csv"].append((503, {"Retry-After": "3600"}))
    for _ in range(2):
        assert "pause of 60 more minutes" in str(fetch(place))
    assert (host.statuses, waits) == ([503], [])


def test_a_host_that_is_down_is_not_asked_for_every_file(host, tmp_path):
    host.down = True
    addresses = [Address(f"{host.url}/{n}") for n in range(100)]
    results = Fetcher(Cache(tmp_path)).fetch(addresses, "test")
    assert all(isinstance(each, Unavailable) for each in results.values())
    assert len(host.requests) <= 8 * 5


@pytest.mark.parametrize("fault", ["cut", "cut without length", "being written"])
def test_a_part_of_a_file_is_never_taken_for_the_whole(host, fetch, fault, tmp_path):
    host.script["/data/a.csv"].append(fault)
    assert fetch(f"{host.url}/data/a.csv").read_bytes() == BODY
    assert {path.read_bytes() for path in tmp_path.rglob("a.csv")} == {BODY}


def test_a_download_that_is_always_cut_is_a_fault_and_leaves_nothing(host, fetch, place, tmp_path):
    host.script["/data/a.csv"] += ["cut"] * 30
    assert "cut short" in str(fetch(place))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_a_file_that_changes_on_s3_during_its_download_is_fetched_again(host, fetch, place):
    def revise(path):
        if len(host.requests) == 2:
            host.files[path] = BODY * 2

    host.on_request = revise
    assert fetch(place).read_bytes() == BODY * 2


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ((404, {}), Absent),
        ((403, {"x-amz-request-id": "1"}), Hidden),
        ((401, {}), Forbidden),
        ((400, {}), Problem),
    ],
)
def test_an_absent_file_is_told_from_a_fault(host, fetch, place, waits, answer, outcome):
    host.absent = answer
    assert type(fetch(place.replace("a.csv", "b.csv"))) is outcome
    assert not waits


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_blames_credentials_only_if_some_were_sent(
    host, fetch, place, monkeypatch, tmp_path, status
):
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    host.absent, place = (status, {}), place.replace("a.csv", "b.csv")
    assert "credentials" not in (fault := str(fetch(place)))
    assert ("asks for a login" if status == 401 else "that the file is public") in fault
    if place.startswith("s3"):
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "me")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    else:
        monkeypatch.setenv("HAZEGRID_SECRET_KEY", SECRET)
        assert "the credentials" in str(fetch(place + "?key=${HAZEGRID_SECRET_KEY}"))
        (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password word")
    assert "the credentials" in str(fetch(place))


def test_a_proxy_that_refuses_is_named(host, fetch, monkeypatch):
    # This proxy knows no CONNECT, so the request ends there.
    with httpx.Client(proxy=host.url) as client:
        monkeypatch.setattr(web, "_client", lambda is_remote: client)
        assert "the proxy did not connect" in str(fetch(host.url.replace("http", "https")))


def test_other_ways_of_having_no_file(host, fetch, monkeypatch):
    host.absent, host.files["/empty"] = (403, {}), b""
    assert type(fetch(f"{host.url}/b")) is Forbidden
    assert type(fetch(f"{host.url}/empty")) is Absent
    host.script["/loop"] += [(302, {"Location": "/loop"})] * 20
    assert "redirects lead to no file" in str(fetch(f"{host.url}/loop"))
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
    assert type(fetch(f"{host.url}/data/a.csv")) is TooLarge


def test_secrets_reach_their_own_host_only(host, fetch, monkeypatch, tmp_path):
    monkeypatch.setenv("HAZEGRID_SECRET_KEY", f"{SECRET}\n")
    name = "${HAZEGRID_SECRET_KEY}"
    with Host() as other:
        other.files["/signed"] = BODY
        host.script["/first"].append((302, {"Location": "/second"}))
        host.script["/second"].append((302, {"Location": f"{other.url}/signed?s=a%2Fb%3D"}))
        url = host.url.replace("//", f"//me:{name}@") + f"/first?key={name}"
        assert fetch(url, **{"X-API-Key": name}).read_bytes() == BODY
    assert host.requests[0][0] == "/first?key=s3cr3t%2F%2B%26key"
    assert [headers["X-API-Key"] for _, headers, _ in host.requests] == [SECRET] * 2
    assert host.requests[0][1]["Authorization"].startswith("Basic ")
    ((target, headers, _),) = other.requests
    assert target == "/signed?s=a%2Fb%3D"
    assert not {"X-API-Key", "Authorization", "Referer"} & headers.keys()
    for path in tmp_path.rglob("*"):
        assert "s3cr3t" not in str(path) + (path.read_text() if path.is_file() else "")


def test_a_login_in_netrc_goes_to_its_host_after_a_redirect(host, fetch, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine localhost login me password word")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    elsewhere = host.url.replace("127.0.0.1", "localhost")
    host.script["/first"].append((302, {"Location": f"{elsewhere}/data/a.csv"}))
    assert fetch(f"{host.url}/first").read_bytes() == BODY
    logins = [headers.get("Authorization") for _, headers, _ in host.requests]
    assert logins == [None, "Basic bWU6d29yZA=="]


def test_a_failure_of_tls_is_named_and_not_tried_again(host, fetch, waits):
    assert "TLS failed" in str(fetch(host.url.replace("http", "https") + "/data/a.csv"))
    assert not waits


@pytest.mark.parametrize("act", [(404, {}), (401, {}), (500, {}), "cut", "refused", "newline"])
def test_no_fault_shows_a_secret(host, fetch, monkeypatch, capsys, caplog, act):
    monkeypatch.setenv("HAZEGRID_SECRET_KEY", "s3cr3t\nkey" if act == "newline" else SECRET)
    root = f"http://127.0.0.1:{free_port()}" if act == "refused" else host.url
    host.files["/s3cr3t%2F%2B%26key/a"] = BODY
    host.script["/s3cr3t%2F%2B%26key/a"] += [act] * 5
    fault = fetch(root + "/${HAZEGRID_SECRET_KEY}/a?typed=s3cr3t", Key="${HAZEGRID_SECRET_KEY}")
    assert str(fault).startswith(root + "/${HAZEGRID_SECRET_KEY}/a?…: ")
    shown = "".join([*traceback.format_exception(fault), *capsys.readouterr(), caplog.text])
    assert "s3cr3t" not in shown


def test_an_answer_that_repeats_a_secret_is_not_kept(host, fetch, monkeypatch, tmp_path):
    monkeypatch.setenv("HAZEGRID_SECRET_KEY", SECRET)
    host.files["/a"] = f"The key {SECRET} has expired.".encode()
    assert "repeats a credential" in str(fetch(host.url + "/a?key=${HAZEGRID_SECRET_KEY}"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_s3_is_asked_with_the_environments_key_or_with_none(host, fetch, place, monkeypatch):
    fetch(place)
    assert "Authorization" not in host.requests[-1][1]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "an-id")
    assert "or neither" in str(fetch(place))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    fetch(place)
    assert "Credential=an-id/" in host.requests[-1][1]["Authorization"]


@pytest.mark.parametrize(
    ("place", "headers", "cause"),
    [
        ("https://me:s3cr3t@a.example/f", {}, "credential written in the file"),
        ("https://a.example/f", {"Authorization": "Bearer s3cr3t"}, "written in the file"),
        ("https://a.example/f?k=${HAZEGRID_ADMIN_KEY}", {}, "Only those whose names begin"),
        ("https://a.example/f?k=${HAZEGRID_SECRET_OTHER}", {}, "is not set"),
        ("http://a.example/f", {"Key": "${HAZEGRID_SECRET_KEY}"}, "unencrypted"),
        ("s3://bucket/${HAZEGRID_SECRET_KEY}", {}, "AWS_ACCESS_KEY_ID"),
        ("ftp://me:s3cr3t@a.example/f", {}, "must be https, http or s3"),
        ("https://me:s3cr3t/x@a.example/f", {}, "no valid host"),
    ],
)
def test_an_unsafe_address_is_refused_before_any_request(monkeypatch, place, headers, cause):
    monkeypatch.setenv("HAZEGRID_SECRET_KEY", SECRET)
    with pytest.raises(Invalid, match=cause) as refusal:
        Address(place, tuple(headers.items())).check()
    assert "s3cr3t" not in str(refusal.value)


def test_a_mirror_has_a_folder_for_each_host_and_gets_no_secret(host, fetch, tmp_path):
    name, url = host.url.removeprefix("http://"), f"{host.url}/data/a.csv"
    (copy := tmp_path / "mirror" / name / "data/a.csv").parent.mkdir(parents=True)
    copy.write_bytes(b"from the folder")
    assert fetch(url, str(tmp_path / "mirror")).read_bytes() == b"from the folder"
    with Host() as mirror:
        mirror.files[f"/{name}/data/a.csv"] = b"from the mirror"
        assert fetch(url, mirror.url).read_bytes() == b"from the mirror"
    assert not host.requests
    private = Address(url + "?k=${HAZEGRID_SECRET_KEY}")
    assert private.at(mirror.url) == private


def test_the_cache_drops_what_was_used_longest_ago(host, fetch, tmp_path):
    host.files |= {f"/{n}": bytes([n]) * 100 for n in range(3)}
    copies = [fetch(f"{host.url}/{n}") for n in range(3)]
    for age, copy in enumerate(copies):
        os.utime(copy, (age, age))
    fetch(f"{host.url}/0")
    Cache(tmp_path / "cache").trim(250)
    assert list(map(Path.exists, copies)) == [True, False, True]
    assert fetch(f"{host.url}/1").read_bytes() == b"\1" * 100
