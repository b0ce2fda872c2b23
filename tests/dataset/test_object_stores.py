"""URIs, against S3, Google Cloud Storage and Azure servers on loopback."""

import contextlib
import gc
import gzip
import json
import os
import random
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from kerastok import cli
from kerastok.dataset import DatasetError, TokenSource, folders, tokenize_dataset
from kerastok.dataset.folders import Folder
from tests.dataset import stores
from tests.dataset.support import expected_tokens, json_lines, snapshot, some_texts, write


@pytest.fixture(scope="module", autouse=True)
def no_metadata_lookups():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "S3_", "AZURE_", "GOOGLE_", "CLOUD_STORAGE_")):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        # Credentials are always given. Were they lost, these would keep the search for them here.
        patch.setenv("GOOGLE_APPLICATION_CREDENTIALS", os.devnull)
        patch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
        yield


@pytest.fixture(scope="module")
def s3():
    with stores.s3() as uri:
        yield uri


@pytest.fixture(
    scope="module", params=["s3", "gcs", pytest.param("azure", marks=pytest.mark.thorough)]
)
def uri(request):
    if request.param == "s3":
        yield request.getfixturevalue("s3")
    else:
        with getattr(stores, request.param)() as uri:
            yield uri


def put(location, files):
    for name, content in files.items():
        with Folder.at(location).overwrite(name) as stream:
            stream.write(content)


def objects(location):
    folder = Folder.at(location)
    return {name: folder.read(name) for name in folder.listing().files}


def test_a_job_from_store_to_store(job, uri, small_batches, caplog):
    texts = some_texts(100)
    write(job.input / "lang=en/a b.parquet", texts[:90])
    (job.input / "z.jsonl.gz").write_bytes(gzip.compress(json_lines(texts[90:])))
    write(job.input / "none.parquet", [])
    job.run()
    places = source, target = uri("job/in"), uri("job/out/")
    put(source, snapshot(job.input) | {"junk.parquet": b"not Parquet at all"})

    with pytest.raises(DatasetError, match=r"junk\.parquet") as caught:
        tokenize_dataset(*places, tokenizer=job.tokenizer)
    metadata = objects(target)["metadata.json"].decode()
    assert "MadeUp" not in f"{caught.value} {caplog.text} {metadata}" and "sig=" not in metadata
    assert json.loads(metadata)["source"]["name"].endswith("bucket/job/in")

    Folder.at(source).remove("junk.parquet")
    Folder.at(source).rename("z.jsonl.gz", "zz/z.jsonl.gz")
    (job.input / "zz").mkdir()
    (job.input / "z.jsonl.gz").rename(job.input / "zz/z.jsonl.gz")
    job.run()
    put(target, {"lang=en/a b.parquet": b"PAR1 and no more"})
    tokenize_dataset(*places, tokenizer=job.tokenizer, checkpointing=True)
    files = objects(target)
    del files["metadata.json"]
    assert files == snapshot(job.output)
    assert [ids.tolist() for ids in TokenSource(target)] == expected_tokens(texts)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_an_upload_that_is_cut_short_leaves_the_earlier_object(uri, error):
    folder, content = Folder.at(uri("cut")), random.Random(0).randbytes(11 << 20)
    with folder.create("a") as sink:
        sink.write(b"earlier")
    with pytest.raises(error), folder.create("a") as sink:
        sink.write(content)  # more than a store's client holds back
        sink.flush()
        assert folder.read("a") == b"earlier"
        raise error
    assert objects(uri("cut")) == {"a": b"earlier"}


def test_a_mistyped_bucket_is_refused_and_not_made(job, uri):
    write(job.input / "a.parquet", ["tea"])
    with pytest.raises(OSError, match=r"Can't (write to|list) .*bukcet/out"):
        job.run(uri("out", bucket="bukcet"))


def test_an_object_too_large_to_copy_is_whole_or_the_earlier_one(s3, monkeypatch):
    failing = mock.Mock(**{"read_buffer.side_effect": [b"lat", OSError("the network is down")]})
    monkeypatch.setattr(folders, "S3_COPY_BYTES", 3)
    folder = Folder.at(s3("large"))
    with folder.create("a") as sink:
        sink.write(b"earlier")
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "open", lambda *_: contextlib.nullcontext(failing))
        with pytest.raises(OSError, match="network"), folder.create("a") as sink:
            sink.write(b"later")
    gc.collect()
    assert objects(s3("large")) == {"a": b"earlier"}


@pytest.mark.parametrize("way", ["data_s3_config", "data_s3_cred", "variables"])
def test_the_s3_flags_of_data_prep_kit(job, s3, way, monkeypatch, capsys):
    write(job.input / "a.parquet", ["tea"])
    job.run()
    put(s3("flags/in%20put"), snapshot(job.input))
    server = dict(parse_qsl(urlsplit(s3("")).query))["endpoint_override"]
    keys = {"access_key": stores.KEY, "secret_key": unquote(stores.SECRET)}
    keys |= {"url": f"http://{server}", "region": "us-east-1"}
    config = {"input_folder": "bucket/flags/in put/", "output_folder": f"s3://bucket/flags/{way}"}
    flags = ["--data_s3_config", repr(config | keys if way == "data_s3_config" else config)]
    if way == "data_s3_cred":
        flags += ["--data_s3_cred", repr(keys)]
    elif way == "variables":
        for name, value in keys.items():
            monkeypatch.setenv(f"S3_{name.upper()}", value)
    real_at = Folder.at

    def at(location):
        assert f"endpoint_override={server}" in unquote(location) and stores.KEY in location
        return real_at(location)

    monkeypatch.setattr(Folder, "at", at)
    assert cli.main(["dataset", *flags, "--tkn_tokenizer", str(job.tokenizer)]) == 0
    files = objects(s3(f"flags/{way}"))
    assert "MadeUp" not in "".join(capsys.readouterr()) + files.pop("metadata.json").decode()
    assert files == snapshot(job.output)


def test_input_is_safe_under_another_spelling(job, s3):
    write(job.input / "a.parquet", ["tea"])
    put(s3("safe"), snapshot(job.input))
    for other in [s3("safe/"), s3("safe").replace(stores.KEY, "OtherKey")]:
        with pytest.raises(ValueError, match="overlaps"):
            tokenize_dataset(s3("safe"), other, tokenizer=job.tokenizer)
    assert objects(s3("safe")) == snapshot(job.input)


def test_file_uris(job):
    write(job.input / "a.parquet", ["tea"])
    job.run()
    job.run((job.root / "other folder").as_uri())
    assert snapshot(job.root / "other folder") == snapshot(job.output)
