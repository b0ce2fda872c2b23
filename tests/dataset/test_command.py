"""The command line, and what it prints."""

import json
import os
import sys
import traceback
from unittest import mock

import pytest

from kerastok import cli
from kerastok.dataset import tokenize_dataset
from kerastok.dataset.messages import public_uri
from tests.dataset.support import expected_tokens, tokens_of, write

SECRET = "hf_MadeUp0123"


def test_takes_the_flags_of_data_prep_kit(job):
    write(job.input / "a é/b.parquet", [["tea", None]])
    config = repr({"input_folder": str(job.input), "output_folder": str(job.output)})
    flags = {
        "data_local_config": config,
        "tkn_tokenizer_args": f"cache_dir=cache,use_auth_token={SECRET}",
        "tkn_doc_id_column": "document_id",
        "tkn_doc_content_column": "contents",
        "tkn_text_lang": "de",
        "tkn_chunk_size": 3,
        "tkn_none_substitute": "?",
        "data_checkpointing": "False",
        "data_max_files": 4,
        "runtime_num_processors": 2,
        "data_data_sets": ["a é"],
        "data_num_samples": -1,
        "data_files_to_use": [".parquet"],
        "data_files_to_checkpoint": [".parquet"],
        "runtime_pipeline_id": "tea",
        "runtime_job_id": "7",
        "runtime_code_location": {"github": f"https://{SECRET}@host/a", "commit_hash": 12},
    }
    result = job.shell(
        *(f"--{flag}={value}" for flag, value in flags.items()),
        folders=[],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert result.returncode == 0, result.stderr
    assert tokens_of(job.output / "a é/b.parquet") == expected_tokens(["tea\n\n?"])
    text = (job.output / "metadata.json").read_text()
    assert json.loads(text)["job_input_params"] == {
        "tokenizer": str(job.tokenizer),
        "tokenizer_args": "cache_dir=cache,use_auth_token=***",
        "doc_id_column": "document_id",
        "doc_content_column": "contents",
        "text_lang": "de",
        "chunk_size": 3,
        "none_substitute": "?",
        "checkpointing": False,
        "max_files": 4,
        "num_processors": 2,
        "random_samples": -1,
        "files_to_use": [".parquet"],
        "data sets": ["a é"],
    }
    metadata = json.loads(text)
    assert (metadata["pipeline"], metadata["job details"]["job id"]) == ("tea", "7")
    assert list(metadata["code"].values()) == ["https://host/a", "UNDEFINED", "12", "UNDEFINED"]
    assert SECRET not in result.stdout + result.stderr + text
    assert "documents 1, tokens 6" in result.stdout
    assert "<00:00" in result.stderr and "B/s, 6.00 tokens]" in result.stderr
    assert " pyarrow\n" in result.stderr and "tensorflow" not in result.stderr
    assert " pandas.core" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--runtime_num_workers 3", {"num_processors": 3}),
        (
            "--run_locally True --runtime_num_workers 3 --runtime_worker_options {'num_cpus':0.8} "
            "--runtime_creation_delay 0",
            {"runtime": "ray", "ray_address": "local", "num_processors": 3},
        ),
        ("--run_locally False", {"runtime": "ray", "ray_address": "ray://localhost:10001"}),
        ("--data_num_samples 2 --orphans keep", {"num_samples": 2, "orphans": "keep"}),
    ],
)
def test_flags_become_settings(flags, settings):
    with mock.patch("kerastok.dataset.tokenize_dataset") as function:
        assert cli.main(["dataset", "in", "out", "--quiet", *flags.split()]) == 0
    function.assert_called_once_with("in", "out", progress=False, **settings)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["in"], "Give either INPUT and OUTPUT"),
        (["--data_local_config", f"{{'input_folder': '{SECRET}"], "must look like"),
        (["--data_s3_config", f"{{'secret_key': '{SECRET}'}}"], "must look like"),
        (["in", "out", "--data_data_sets", "en"], "must look like"),
        (["in", "out", "--tkn_tokenizer_args", "revision=a,", f"token={SECRET}"], "unrecognized"),
    ],
)
def test_mistakes_are_explained_without_secrets(words, message, capsys):
    with pytest.raises(SystemExit) as caught:
        sys.exit(cli.main(["dataset", *words]))
    shown = capsys.readouterr().err
    assert caught.value.code != 0
    assert message in shown and SECRET not in shown


@pytest.mark.parametrize(
    "options",
    [
        {"tokenizer_args": SECRET},
        {"tokenizer_args": f"{SECRET}=1"},
        {"tokenizer_args": f"auth_token={SECRET}"},
        {"tokenizer_args": f"cache_dir=a token={SECRET}"},
        {"tokenizer_args": {"token": SECRET}, "tokenizer": "absent.json"},
        {"input_folder": f"unknown://key:{SECRET}@bucket/in"},
        {"output_folder": f"unknown://key:a/{SECRET} b@bucket/out"},
        {"output_folder": f"unknown://bucket/out?sig={SECRET}"},
    ],
)
def test_errors_hold_no_secrets(job, options):
    write(job.input / "a.parquet", ["tea"])
    given = {"input_folder": job.input, "output_folder": job.output, "tokenizer": job.tokenizer}
    with pytest.raises((ValueError, OSError)) as caught:
        tokenize_dataset(**given | options)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("s3://key:a/b@c@bucket/x", "s3://bucket/x"),
        ("s3://bucket/x@1?region=a", "s3://bucket/x@1"),
        ("data/a:b@c?", "data/a:b@c?"),
    ],
)
def test_public_uri(location, shown):
    assert public_uri(location) == shown


@pytest.mark.parametrize("user", ["", "key:secret@"])
def test_an_at_sign_in_an_option_is_no_credential(user):
    assert public_uri(f"s3://{user}b?endpoint_override=h:9000&sig=ab@cd") == "s3://b"


@pytest.mark.parametrize(
    "words", [["dataset", "a", "b", "--tkn_tok=token=MadeUp"], ["s3://key:MadeUp@bucket", "b"]]
)
def test_a_mistyped_command_shows_no_secret(words, capsys):
    with pytest.raises(SystemExit):
        cli.main(words)
    shown = capsys.readouterr().err
    assert "error" in shown and "MadeUp" not in shown
