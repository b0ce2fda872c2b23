"""Object stores on loopback. Each has `uri(folder)`, and a bucket with nothing in it."""

import base64
import contextlib
import hmac
import logging
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from pyarrow import fs

KEY, SECRET = "MadeUpKey", "MadeUp%2FSecret"


@contextlib.contextmanager
def s3():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    options = (
        f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}"
    )

    def uri(folder, bucket="bucket"):
        return f"s3://{KEY}:{SECRET}@{bucket}/{folder}?{options}"

    fs.FileSystem.from_uri(uri("") + "&allow_bucket_creation=true")[0].create_dir("bucket")
    yield uri
    server.stop()


@contextlib.contextmanager
def gcs():
    command = [sys.executable, Path(__file__).with_name("gcs_server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            options = f"scheme=http&endpoint_override=127.0.0.1:{int(process.stdout.readline())}"
            yield lambda folder, bucket="bucket": f"gs://anonymous@{bucket}/{folder}?{options}"
        finally:
            process.kill()
        assert process.stdout.read() == ""


@contextlib.contextmanager
def azure():
    """Plain Blob storage, with no hierarchical namespace."""
    if not shutil.which("azurite-blob"):
        pytest.skip("needs azurite-blob: npm install -g azurite")
    account, key = "madeup", base64.b64encode(b"MadeUpKey").decode()
    flags = "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --disableTelemetry --silent"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AZURITE_ACCOUNTS", f"{account}:{key}")
        command = ["azurite-blob", *flags.split(), "--skipApiVersionCheck"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    with process:
        try:
            host = next(line for line in process.stdout if "listens" in line).split("//")[1].strip()
            places = dict.fromkeys(["blob_storage_authority", "dfs_storage_authority"], host)
            schemes = dict.fromkeys(["blob_storage_scheme", "dfs_storage_scheme"], "http")
            fs.AzureFileSystem(account, account_key=key, **places, **schemes).create_dir("bucket")
            terms = {
                "sp": "rwdlac",
                "ss": "b",
                "srt": "sco",
                "se": "2999-01-01",
                "sv": "2019-12-12",
            }
            signed = "{0}\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(account, **terms)
            signature = base64.b64encode(hmac.digest(b"MadeUpKey", signed.encode(), "sha256"))
            options = urlencode({"enable_tls": "false", **terms, "sig": signature})
            yield (
                lambda folder, bucket="bucket": (
                    f"abfs://{account}@{host}/{bucket}/{folder}?{options}"
                )
            )
        finally:
            process.kill()
