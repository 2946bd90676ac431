"""Fleets in buckets, against an S3 server on loopback."""

import os

import fsspec
import pytest
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

from gdn import InputError
from gdn.fleet import fit_fleet
from gdn.fleet.storage import Place
from tests.live.plants import plant

SECRET = "very/secret+key"


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(autouse=True)
def s3(endpoint, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "ENDPOINT_URL": endpoint,
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "none"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "DEFAULT_REGION": "us-east-1",
        "ACCESS_KEY_ID": "testing",
        "SECRET_ACCESS_KEY": SECRET,
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    S3FileSystem.clear_instance_cache()
    fs = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)
    fs.makedirs("plant", exist_ok=True)
    yield fs
    S3FileSystem.clear_instance_cache()


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    plant(300).to_csv(tmp_path / "data" / "p1.csv")
    return tmp_path / "data"


def test_a_fleet_from_bucket_to_bucket(s3, data):
    s3.put_file(str(data / "p1.csv"), "plant/history/p1.csv")
    summary = fit_fleet("s3://plant/history", "s3://plant/a/models", settings={"epochs": 1})
    assert summary["outcome"].tolist() == ["done"]
    assert len(s3.glob("plant/a/models/assets/*/model.gdn")) == 1


def test_a_mistyped_bucket_is_not_made(s3, data):
    with pytest.raises(InputError, match=r"^s3://plnat/models.*bucket does not exist"):
        fit_fleet(data, "s3://plnat/models")
    assert s3.ls("") == ["plant"]


@pytest.mark.parametrize("url", ["s3://plnat", "dir::s3://plnat", "simplecache::s3://plnat/a"])
def test_no_write_makes_a_bucket(s3, url):
    with pytest.raises(InputError, match="bucket does not exist"):
        (Place.of(url) / "b" / "file").write(b"1")
    assert s3.ls("") == ["plant"]


@pytest.mark.parametrize("remote", ["data", "out"])
def test_missing_credentials_are_one_line(data, tmp_path, monkeypatch, remote):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    places = {"data": data, "out": tmp_path / "out", remote: "s3://plant/x"}
    with pytest.raises(InputError, match=r"^s3://plant/x\S*: Unable to locate credentials$"):
        fit_fleet(**places)


def test_no_secret_is_shown(endpoint):
    with pytest.raises(InputError, match=r"^s3:// paths take no password; [a-z ]*$"):
        Place.of(f"s3://testing:{SECRET}@plant/models")
    signed = endpoint.replace("//", "//me:hidden@") + "/plant/none?Signature=hidden"
    with pytest.raises(InputError) as caught:
        Place.of(signed).fetched(os.devnull)
    assert "hidden" not in str(caught.value)
    assert f"{endpoint}/plant/none" in str(caught.value)
