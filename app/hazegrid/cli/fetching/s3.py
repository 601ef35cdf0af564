"""One attempt to fetch a file from S3."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import fsspec

from hazegrid.cli.fetching import outcomes
from hazegrid.cli.fetching.addresses import Address
from hazegrid.cli.fetching.outcomes import OnBytes, Transferred, TransientError
from hazegrid.errors import Invalid, Problem

# The mode `auto`, which the environment could choose, asks the machine's metadata service.
_CONFIG = {"defaults_mode": "legacy", "retries": {"total_max_attempts": 1}, "connect_timeout": 15}


def _system() -> Any:
    """Give the key, or ask as nobody. Else botocore would look for one, at last on the network."""
    names = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
    key, secret, token = (os.environ.get(name) or None for name in names)
    if bool(key) != bool(secret):
        raise Invalid(f"set both {names[0]} and {names[1]}, or neither")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None
    signed = {"key": key, "secret": secret, "token": token} if key else {"anon": True}
    try:
        system = fsspec.filesystem("s3", endpoint_url=endpoint, config_kwargs=_CONFIG, **signed)
    except ImportError:
        raise Invalid("an address on S3 needs the extra `cluster` installed") from None
    system.retries = 1  # its own would not wait for Retry-After
    return system


def transfer(
    address: Address, target: Path, validators: Mapping[str, str], on_bytes: OnBytes
) -> Transferred | None:
    """Write the file to `target`, or return None if it is still as the validators say."""
    system = _system()
    import aiohttp
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, _, key = address.place.partition("://")[2].partition("/")

    def described() -> tuple[str, int]:
        head = system.call_s3("head_object", Bucket=bucket, Key=key)
        return head["ETag"], head["ContentLength"]

    try:
        tag, size = described()
        if tag == validators.get("etag"):
            return None
        counting = fsspec.Callback(hooks={"count": lambda size, count: on_bytes(count, size)})
        system.get_file(f"{bucket}/{key}", str(target), callback=counting)
        # A large file comes in parts, which could be of two revisions.
        if described() == (tag, target.stat().st_size):
            return Transferred({"etag": tag})
        fault: Problem = TransientError(f"it changed while its {size:,} bytes were fetched")
    except (BotoCoreError, aiohttp.ClientError, TimeoutError):
        fault = TransientError("the connection to S3 failed, or the download was cut short")
    except OSError as error:
        if not isinstance(error.__cause__, ClientError):
            raise
        answer = error.__cause__.response["ResponseMetadata"]
        headers = answer["HTTPHeaders"] | {"server": "AmazonS3"}
        fault = outcomes.of_status(answer["HTTPStatusCode"], headers, not system.anon)
    raise fault
