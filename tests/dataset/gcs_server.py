"""The JSON API of Google Cloud Storage, for a user who has rights to one bucket's objects.

It prints its port, and then each request that would need rights to a bucket itself. It runs as a
process of its own, because pyarrow holds the GIL during some requests.
"""

import http.server
import json
import re
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

objects, uploads = {}, {}


class Gcs(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        query = dict(parse_qsl(url.query))
        found = re.search(r"/b/([^/]+)/o(?:/([^/]+))?(?:/rewriteTo/b/[^/]+/o/(.+))?$", url.path)
        if not found:
            print(self.command, self.path, flush=True)
            return self.send(403)
        bucket, name, copy = (part and unquote(part) for part in found.groups())
        if bucket != "bucket":
            return self.send(404)
        if self.command == "POST" and not name:
            name = query.get("name") or json.loads(body)["name"]
            uploads[name] = b""
            place = f"http://{self.headers['Host']}{url.path}?{urlencode({'name': name})}"
            return self.send(200, headers={"Location": place})
        if self.command == "PUT":
            uploads[name := query["name"]] += body
            if self.headers["Content-Range"].endswith("*"):
                return self.send(308, b"", {"Range": f"bytes=0-{len(uploads[name]) - 1}"})
            objects[name] = uploads.pop(name)
        elif not name:
            names = [name for name in sorted(objects) if name.startswith(query.get("prefix", ""))]
            return self.send(200, {"items": list(map(self.describe, names))})
        elif name not in objects:
            return self.send(404)
        elif copy:
            objects[copy] = objects[name]
            return self.send(200, {"done": True, "resource": self.describe(copy)})
        elif self.command == "DELETE":
            del objects[name]
            return self.send(204, b"")
        elif query.get("alt") == "media":
            first, last = re.findall(r"(\d+)-(\d*)", self.headers["Range"] or "0-")[0]
            return self.send(200, objects[name][int(first) : int(last) + 1 if last else None])
        return self.send(200, self.describe(name))

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def describe(self, name):
        size, time = len(objects[name]), "2020-01-01T00:00:00Z"
        fields = {"bucket": "bucket", "name": name, "size": size, "generation": 1}
        return fields | {"timeCreated": time, "updated": time}

    def send(self, status, body=None, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gcs)
    print(server.server_port, flush=True)
    server.serve_forever()
