"""Makes one valid request for each operation of a schema, and sends them over and over."""

import argparse
import http.client
import json
import math
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode, urlsplit

METHODS = ("post", "put", "patch", "get", "head", "options", "delete")
MAX_DEPTH = 6
FORMATS = {
    "byte": "d2FmcA==",
    "date": "2020-01-02",
    "date-time": "2020-01-02T03:04:05Z",
    "email": "user@example.invalid",
    "ipv4": "127.0.0.1",
    "time": "03:04:05Z",
    "uri": "http://example.invalid/",
    "uuid": "6f1c1f0e-8a52-4c5b-9d3e-2b7a4e9c0d11",
}


class Request(NamedTuple):
    method: str
    target: str
    body: bytes | None
    headers: dict[str, str]


class Api:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = schema

    def resolve(self, node: Any) -> dict[str, Any]:
        for _ in range(MAX_DEPTH):
            if not isinstance(node, dict) or not isinstance(node.get("$ref"), str):
                break
            keys, node = unquote(node["$ref"]).split("/")[1:], self.schema
            for key in keys:
                key = key.replace("~1", "/").replace("~0", "~")
                node = node[int(key)] if isinstance(node, list) else node.get(key, {})
        return node if isinstance(node, dict) else {}

    def value(self, node: Any, depth: int = 0) -> Any:
        """The schema's own example, or else the plainest value that it allows."""
        node = self.resolve(node)
        for key in ("const", "example", "x-example", "default"):
            if node.get(key) is not None:
                return node[key]
        for key in ("enum", "examples"):
            if isinstance(node.get(key), list) and node[key]:
                return node[key][0]
        if depth > MAX_DEPTH:
            return None
        if "schema" in node:
            return self.value(node["schema"], depth + 1)
        parts = (
            node.get("allOf", []) + (node.get("oneOf") or node.get("anyOf") or [])[:1]
        )
        values = [self.value(part, depth + 1) for part in parts]
        if values and not any(isinstance(value, dict) for value in values):
            return values[0]
        kind = node.get(
            "type", "object" if values or "properties" in node else "string"
        )
        if isinstance(kind, list):
            kind = min(kind, key=lambda name: name == "null")
        if kind == "object":
            fields = {
                k: v
                for part in values
                if isinstance(part, dict)
                for k, v in part.items()
            }
            for name, field in node.get("properties", {}).items():
                is_needed = depth < 3 or name in node.get("required", [])
                if is_needed and not self.resolve(field).get("readOnly"):
                    fields[name] = self.value(field, depth + 1)
            return fields
        if kind == "array":
            return [self.value(node.get("items"), depth + 1)] * max(
                1, node.get("minItems", 1)
            )
        if kind in ("integer", "number", "int"):
            return number(node)
        if kind == "boolean":
            return True
        plain = "text".ljust(node.get("minLength", 0), "t")[: node.get("maxLength")]
        return FORMATS.get(node.get("format", ""), plain)

    def request(self, method: str, path: str, item: dict[str, Any]) -> Request:
        operation = item[method]
        places: dict[str, dict[str, Any]] = {}
        for node in item.get("parameters", []) + operation.get("parameters", []):
            parameter = self.resolve(node)
            places.setdefault(parameter["in"], {})[parameter["name"]] = self.value(
                parameter
            )
        for name, value in places.get("path", {}).items():
            path = path.replace("{" + name + "}", quote(text(value), safe=""))
        target = quote(path, safe="/%:@!$&'()*+,;=")
        if "query" in places:
            target += "?" + form(places["query"])
        headers = {
            name: text(value) for name, value in places.get("header", {}).items()
        }
        if "cookie" in places:
            headers["Cookie"] = form(places["cookie"]).replace("&", "; ")

        content = self.resolve(operation.get("requestBody")).get("content", {})
        if content:
            media_type = min(content, key=lambda name: "json" not in name)
            value = self.value(content[media_type])
        elif "body" in places:
            media_type, value = "application/json", places["body"].popitem()[1]
        elif "formData" in places:
            media_type, value = "application/x-www-form-urlencoded", places["formData"]
        else:
            return Request(method.upper(), target, None, headers)
        headers["Content-Type"], body = encode(media_type, value)
        return Request(method.upper(), target, body.encode(), headers)

    def requests(self) -> Iterator[Request]:
        """What creates comes first, and what deletes last."""
        for method in METHODS:
            for path, node in self.schema.get("paths", {}).items():
                if method in (item := self.resolve(node)):
                    try:
                        yield self.request(method, path, item)
                    except (
                        AttributeError,
                        LookupError,
                        TypeError,
                        ValueError,
                    ) as error:
                        print(f"left out {method.upper()} {path}: {error!r}")


def number(node: dict[str, Any]) -> float:
    """The allowed number that is nearest to 1."""
    low, high = node.get("minimum", -math.inf), node.get("maximum", math.inf)
    above, below = (
        node.get("exclusiveMinimum", False),
        node.get("exclusiveMaximum", False),
    )
    # These are flags up to OpenAPI 3.0, and bounds of their own from 3.1.
    first = low + above if isinstance(above, bool) else above + 1
    last = high - below if isinstance(below, bool) else below - 1
    nearest = min(max(1, first), last) if first <= last else (first + last) / 2
    return int(nearest) if nearest == int(nearest) else nearest


def text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(text, value))
    return value if isinstance(value, str) else json.dumps(value)


def form(fields: dict[str, Any]) -> str:
    return urlencode({name: text(value) for name, value in fields.items()})


def encode(media_type: str, value: Any) -> tuple[str, str]:
    if isinstance(value, dict) and "urlencoded" in media_type:
        return media_type, form(value)
    if isinstance(value, dict) and media_type.startswith("multipart/"):
        part = '--wafp\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
        parts = "".join(part.format(name, text(field)) for name, field in value.items())
        return f"{media_type}; boundary=wafp", parts + "--wafp--\r\n"
    if "json" in media_type or "*" in media_type:
        return "application/json" if "*" in media_type else media_type, json.dumps(
            value
        )
    return media_type, text(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, required=True)
    rounds = parser.parse_args().rounds
    base = urlsplit(os.environ["WAFP_BASE_URL"])
    given = json.loads(Path(os.environ["WAFP_HEADERS_FILE"]).read_bytes())
    requests = list(
        Api(json.loads(Path(os.environ["WAFP_SCHEMA"]).read_bytes())).requests()
    )
    connection = http.client.HTTPConnection(base.netloc, timeout=10)
    answers: Counter[str] = Counter()
    try:
        for method, target, body, own in requests * rounds:
            headers = {
                name.title(): value for name, value in (*own.items(), *given.items())
            }
            try:
                connection.request(method, base.path + target, body, headers)
                answer = connection.getresponse()
                answer.read()
                answers[str(answer.status)] += 1
            except (OSError, ValueError, http.client.HTTPException):
                connection.close()
                answers["none"] += 1
    except KeyboardInterrupt:
        pass
    print(f"{len(requests)} operations; answers: {dict(sorted(answers.items()))}")


if __name__ == "__main__":
    main()
