"""URIs, against an S3 server that runs in this process, on loopback."""

import dataclasses
import json
import logging
import os
import random

import boto3
import pytest
from moto.server import ThreadedMotoServer

from kerastok.dataset import tokenize_dataset
from kerastok.dataset.folders import Folder
from kerastok.dataset.reading import read_tokens
from tests.dataset.support import expected_tokens, snapshot, some_texts, write

KEY, SECRET = "MadeUpKey", "MadeUp%2FSecret"


class Bucket:
    def __init__(self, port, name):
        self.port, self.name = port, name
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{port}",
            region_name="us-east-1",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
        )
        self.client.create_bucket(Bucket=name)

    def uri(self, folder):
        options = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{self.port}"
        return f"s3://{KEY}:{SECRET}@{self.name}/{folder}?{options}"

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def files(self, prefix):
        listing = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        return {
            key.removeprefix(prefix): self.client.get_object(Bucket=self.name, Key=key)[
                "Body"
            ].read()
            for key in (entry["Key"] for entry in listing if entry["Size"])  # not folder markers
        }


@pytest.fixture(scope="module")
def port():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        yield server.get_host_and_port()[1]
        server.stop()


@pytest.fixture
def bucket(port, request):
    return Bucket(port, request.node.name.replace("_", "-")[:40].strip("-"))


def test_a_job_from_s3_to_s3(job, bucket, small_batches):
    write(job.input / "lang=en/a b.parquet", texts := some_texts(100))
    write(job.input / "none.parquet", [])
    job.run()
    for name, content in snapshot(job.input).items():
        bucket.put(f"in/{name}", content)
    bucket.put("in/junk.parquet", b"not Parquet at all")
    folders = [bucket.uri("in"), bucket.uri("out/")]

    result = job.shell(folders=folders)
    assert result.returncode == 1
    assert "'junk.parquet' failed" in result.stderr
    metadata = bucket.files("out/")["metadata.json"].decode()
    assert "MadeUp" not in result.stdout + result.stderr + metadata
    assert json.loads(metadata)["source"]["name"] == f"s3://{bucket.name}/in"

    bucket.client.delete_object(Bucket=bucket.name, Key="in/junk.parquet")
    bucket.put("out/lang=en/a b.parquet", b"PAR1 and no more")
    tokenize_dataset(*folders, tokenizer=job.tokenizer, checkpointing=True)
    files = bucket.files("out/")
    del files["metadata.json"]
    assert files == snapshot(job.output)
    [batch] = read_tokens(folders[1], batch_size=100)
    assert batch.to_list() == expected_tokens(texts)


def test_an_object_appears_whole_or_not_at_all(bucket):
    folder, content = Folder.at(bucket.uri("out")), random.Random(0).randbytes(11 << 20)
    with folder.create("a") as sink:
        sink.write(content)
    with pytest.raises(KeyError), folder.create("a") as sink:
        sink.write(b"half")
        raise KeyError
    assert bucket.files("out/") == {"a": content}


def test_a_failed_upload_leaves_the_earlier_object(bucket):
    class Broken:
        def write(self, data=None):
            raise OSError("the network is down")

        close = write

    class Flaky:
        type_name, real = "s3", Folder.at(bucket.uri("out"))

        def open_output_stream(self, *_, **__):
            return Broken()

        def __getattr__(self, name):
            return getattr(self.real.filesystem, name)

    bucket.put("out/a", b"earlier")
    folder = dataclasses.replace(Flaky.real, filesystem=Flaky())
    with pytest.raises(OSError, match="network"), folder.create("a") as sink:
        sink.write(b"new")
    assert bucket.files("out/") == {"a": b"earlier"}


def test_input_is_safe_under_another_spelling(job, bucket):
    write(job.input / "a.parquet", ["tea"])
    bucket.put("in/a.parquet", content := snapshot(job.input)["a.parquet"])
    with pytest.raises(ValueError, match="overlaps"):
        tokenize_dataset(bucket.uri("in"), bucket.uri("in/"), tokenizer=job.tokenizer)
    other = bucket.uri("in").replace(KEY, "OtherKey")
    with pytest.raises(ValueError, match="overlaps"):
        tokenize_dataset(bucket.uri("in"), other, tokenizer=job.tokenizer)
    assert bucket.files("in/")["a.parquet"] == content


def test_file_uris(job):
    write(job.input / "a.parquet", ["tea"])
    job.run()
    job.run((job.root / "other folder").as_uri())
    assert snapshot(job.root / "other folder") == snapshot(job.output)
