"""Runs moto's server for a siege, or leads to a LocalStack.

It reads one JSON order a line and answers each with a line. Nothing listens on a
port, and its sandbox has no network, so only the gateway can reach the emulator.
"""

# The packages are installed for a siege, and not beside the type checker.
# mypy: disable-error-code="import-not-found,import-untyped"

import base64
import functools
import http.client
import io
import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.config
import botocore.exceptions
from botocore.awsrequest import AWSResponse

ENDPOINT = os.environ["AWS_ENDPOINT_URL"]
Headers = dict[str, str]
Answer = tuple[int, Headers, bytes]


class Moto:
    def __init__(self) -> None:
        from moto.iam.access_control import IAMRequestBase
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.test import Client

        self.client = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False)
        self.path = "/"
        # moto checks a signature against the path after decoding it, and so refuses
        # a key with a space or a prefix with a slash. Give it the path that was signed.
        original = IAMRequestBase._create_aws_request

        def as_signed(request: Any) -> Any:
            request._path = self.path
            return original(request)

        IAMRequestBase._create_aws_request = as_signed

    def send(self, method: str, path: str, headers: Headers, body: bytes) -> Answer:
        self.path = path
        answer = self.client.open(path, method=method, base_url=ENDPOINT, headers=headers, data=body)
        return answer.status_code, dict(answer.headers), answer.get_data()

    def reset(self) -> None:
        self.send("POST", "/moto-api/reset", {}, b"")

    def enforce(self, on: bool) -> None:
        self.send("POST", "/moto-api/reset-auth", {"Content-Type": "text/plain"}, b"0" if on else b"inf")

    def adopt(self, user: str, key: Headers, wanted: Headers) -> Headers:
        """Replaces a new key, which has the shape of a real one."""
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.iam.models import iam_backends

        made = iam_backends[DEFAULT_ACCOUNT_ID]["aws"].get_user(user).access_keys[0]
        made.access_key_id, made.secret_access_key = wanted["id"], wanted["secret"]
        return wanted


class LocalStack:
    def send(self, method: str, path: str, headers: Headers, body: bytes) -> Answer:
        connection = http.client.HTTPConnection(os.environ["PROXY"])
        connection.request(method, ENDPOINT + path, body, headers)
        answer = connection.getresponse()
        return answer.status, dict(answer.getheaders()), answer.read()

    def reset(self) -> None:
        status, _, _ = self.send("POST", "/_localstack/state/reset", {}, b"")
        if status != 200:
            raise RuntimeError(f"the endpoint answered {status} when asked to reset its state")

    def enforce(self, on: bool) -> None:
        """LocalStack enforces as it was started, and lets its root key do anything."""

    def adopt(self, user: str, key: Headers, wanted: Headers) -> Headers:
        return key


class Body(io.BytesIO):
    def stream(self) -> list[bytes]:
        return [self.read()]


emulator = LocalStack() if "PROXY" in os.environ else Moto()


def deliver(request: Any, **_: Any) -> Any:
    url = urlsplit(request.url)
    body = request.body.read() if hasattr(request.body, "read") else request.body or b""
    headers = {name: value.decode() if isinstance(value, bytes) else value for name, value in request.headers.items()}
    path = url._replace(scheme="", netloc="").geturl()
    status, headers, content = emulator.send(request.method, path, headers, body)
    return AWSResponse(request.url, status, headers, Body(content))


@functools.cache
def client(service: str, key: str = "test", secret: str = "test") -> Any:
    config = botocore.config.Config(retries={"total_max_attempts": 1})
    login = {"aws_access_key_id": key, "aws_secret_access_key": secret}
    made = boto3.client(service, endpoint_url=ENDPOINT, config=config, **login)
    made.meta.events.register("before-send", deliver)
    return made


def add_user(name: str, statements: list[Any], wanted: Headers) -> Headers:
    iam = client("iam")
    iam.create_user(UserName=name)
    if statements:
        policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
        iam.put_user_policy(UserName=name, PolicyName="access", PolicyDocument=policy)
    key = iam.create_access_key(UserName=name)["AccessKey"]
    return emulator.adopt(name, {"id": key["AccessKeyId"], "secret": key["SecretAccessKey"]}, wanted)


def reset() -> None:
    """Empties the account, and makes sure that a user with no policy is refused."""
    emulator.reset()
    key = add_user("nobody", [], {"id": "nobody", "secret": "nobody"})
    emulator.enforce(True)
    try:
        client("iam", key["id"], key["secret"]).list_users()
    except botocore.exceptions.ClientError as refusal:
        if "AccessDenied" in str(refusal):
            return
        raise
    raise RuntimeError("the emulator does not enforce IAM")


def drop_snapshots(database: str) -> None:
    """moto backs up each new database, also one whose backups are off."""
    for snapshot in client("rds").describe_db_snapshots(DBInstanceIdentifier=database)["DBSnapshots"]:
        client("rds").delete_db_snapshot(DBSnapshotIdentifier=snapshot["DBSnapshotIdentifier"])


def obey(order: Any) -> Any:
    emulator.enforce(order["do"] == "request")
    match order["do"]:
        case "reset":
            reset()
            return {}
        case "user":
            return add_user(order["name"], order["statements"], order["key"])
        case "call":
            service, operation = order["call"].split(".", 1)
            try:
                result = getattr(client(service), operation)(**order["with"] or {})
            except botocore.exceptions.ClientError as refusal:
                return {"failed": True, "text": str(refusal)}
            if order["call"] == "rds.create_db_instance" and order["with"].get("BackupRetentionPeriod") == 0:
                drop_snapshots(order["with"]["DBInstanceIdentifier"])
            del result["ResponseMetadata"]
            if "Body" in result:
                result["Body"] = result["Body"].read().decode(errors="replace")
            return {"text": json.dumps(result, default=str)}
    try:
        sent = base64.b64decode(order["body"])
        status, headers, body = emulator.send(order["method"], order["path"], order["headers"], sent)
    except ConnectionError:
        raise
    except Exception as failure:
        # moto raises for what it has not implemented, and for much that is malformed.
        status, headers = 400, {}
        body = f"<Error><Code>InvalidRequest</Code><Message>{failure}</Message></Error>".encode()
    return {"status": status, "headers": headers, "body": base64.b64encode(body).decode()}


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        try:
            answer = obey(json.loads(line))
        except Exception as failure:
            answer = {"error": f"{type(failure).__name__}: {failure}"}
        print(json.dumps(answer), file=answers, flush=True)


main()
