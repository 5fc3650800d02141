"""The client against a stand-in for a server, whose connections break and whose answers are wrong."""

from __future__ import annotations

import io
import json
import os
import pickle
import tarfile
import tempfile
import threading
import unittest
import urllib.parse
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from unittest import mock

import tfmesos

JOB = {"id": "/a", "run": "r1", "state": "running", "reason": "", "submittedAt": "2026-01-02T03:04:05.123456789Z", "tasks": []}
Answer = Callable[[BaseHTTPRequestHandler], object]


def reply(body: object, status: int = 200, cut: int | None = None, **headers: str) -> Answer:
    """Answers with the body, or only with so many of its bytes."""

    def answer(request: BaseHTTPRequestHandler) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        request.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **headers}.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(data[:cut])

    return answer


def events(*jobs: dict[str, Any]) -> Answer:
    return reply("".join(f"event: job\ndata: {json.dumps(job)}\n\nevent: bookmark\nid: 1\ndata: {{}}\n\n" for job in jobs).encode())


def listing(*entries: dict[str, Any]) -> Answer:
    return reply({"entries": [{"type": "file", "size": 1, "version": "v1", **entry} for entry in entries]})


def archive(name: str, data: bytes, comment: str = "v1") -> bytes:
    packed, member = io.BytesIO(), tarfile.TarInfo("outputs/" + name)
    member.size, member.pax_headers = len(data), {"comment": comment}
    with tarfile.open(fileobj=packed, mode="w") as writer:
        writer.addfile(member, io.BytesIO(data))
    return packed.getvalue()


class Faults(unittest.TestCase):
    def serve(self, *answers: Answer) -> tfmesos.Client:
        """Gives each answer to one request, and notes those."""
        left = list(answers)
        requests = self.requests = list[dict[str, str]]()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                requests.append({**dict(self.headers.items()), **dict(urllib.parse.parse_qsl(self.path.partition("?")[2]))})
                left.pop(0)(self)

            do_POST = do_GET

            def log_message(self, *args: Any) -> None:
                pass

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.address = f"http://127.0.0.1:{server.server_port}"
        return tfmesos.Client(self.address, token="t", retry_for=10)

    def job(self, *answers: Answer) -> tfmesos.Job:
        return self.serve(reply({"jobs": [JOB]}), *answers).job("/a")

    def folder(self) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def test_a_submission_is_repeated_with_its_key(self) -> None:
        client = self.serve(lambda _: None, reply(b"Bad Gateway", 502), reply({"jobs": [JOB]}, cut=9), reply({"jobs": [JOB]}))
        self.assertEqual(client.submit({"id": "/a"}).run, "r1")
        self.assertEqual(len({request["Idempotency-Key"] for request in self.requests}), 1)

    def test_the_config_file_has_the_defaults(self) -> None:
        self.serve(reply({"jobs": [JOB]}), reply({"jobs": []}))
        folder = self.folder()
        (folder / "token").write_text("secret\n")
        text = """{ // a "comment"
            "server": "ADDRESS/", "tokenFile": "token", "image": "tf", /* another */ "serverCa": null,
            "volumes": [{"hostPath": "data", "containerPath": "/#,]", "mode": "RO"},], # a third
            "dockerParameters": [{"key": "read-only", "value": true}],
        }"""
        (folder / "config.json").write_text(text.replace("ADDRESS", self.address), "utf-16")
        with mock.patch.dict(os.environ, TFMESOS_CONFIG=str(folder / "config.json"), clear=True):
            tfmesos.Client().submit({"id": "/a"})
            with self.assertLogs("tfmesos"):
                tfmesos.Client(self.address + "/another").jobs()
            (folder / "config.json").write_text("{\n'server'}")
            self.assertRaisesRegex(ValueError, "config.json: .* line 2", tfmesos.Client)
        sent = [self.requests[0][name] for name in ("Authorization", "defaultImage", "volume", "dockerParameter")]
        self.assertEqual(sent, ["Bearer secret", "tf", f"{folder}/data:/#,]:RO", "read-only=true"])
        self.assertNotIn("Authorization", self.requests[1])

    def test_a_pruned_run_is_found_by_its_outputs(self) -> None:
        self.assertEqual(self.serve(reply({"error": "it was pruned"}, 404), reply({"job": "/a", "run": "r0"})).job("a").run, "r0")

    def test_a_redirect_is_not_followed_and_a_page_is_no_answer(self) -> None:
        client = self.serve(reply(b"", 302, Location="/login"), reply(b"<p>", **{"Content-Type": "text/html"}))  # type: ignore[arg-type]
        self.assertRaisesRegex(tfmesos.APIError, "redirects to /login", client.jobs)
        self.assertRaisesRegex(tfmesos.APIError, "not as a tfmesos server", client.jobs)

    def test_errors_can_pass_between_processes(self) -> None:
        with self.assertRaises(tfmesos.Conflict) as raised:
            self.serve(reply({"error": "it is live"}, 409)).jobs()
        copy = pickle.loads(pickle.dumps(raised.exception))
        self.assertEqual((str(copy), copy.http_status), ("it is live", 409))

    def test_a_series_has_each_step_once_through_breaks_and_thinning(self) -> None:
        def at(step: int) -> dict[str, Any]:
            return {**JOB, "metrics": {"step": step}, "state": "succeeded" if step == 6 else "running"}

        def series(*steps: int) -> Answer:
            return reply({"series": {"loss": {"points": [{"step": step, "value": "Infinity"} for step in steps]}}})

        job = self.job(
            events(at(1)), series(0, 1), events(at(2)), lambda _: None, events(at(2), at(6)), series(0, 1, 2), series(0, 2, 4, 6)
        )
        self.assertEqual(list(job.series("loss", follow=True)), [(step, float("inf")) for step in (0, 1, 2, 4, 6)])

    def test_waiting_for_a_group_outlasts_breaks_and_pruning(self) -> None:
        def group(state: str) -> Answer:
            return reply({"id": "/g", "state": state, "jobs": [{**JOB, "state": state}]})

        gone, pruned = reply(b"", 502), reply({"error": "it was pruned"}, 404)
        answers = [gone, group("running"), pruned, group("running"), gone, events({**JOB, "state": "succeeded"}), group("succeeded"), gone]
        waited = self.serve(*answers).group("/g")
        self.assertEqual(waited.wait(check=True).state, "succeeded")
        self.assertRaisesRegex(tfmesos.Timeout, "has not answered", waited.wait, 0)

    def test_a_download_goes_on_in_the_middle_of_a_file(self) -> None:
        data, dest = os.urandom(300_000), self.folder()

        def rest(request: BaseHTTPRequestHandler) -> None:
            self.assertFalse((dest / "model").exists())
            offset = int(self.requests[-1]["offset"])
            reply(archive("model", data[offset:], f"v1 {offset}"))(request)

        files = listing({"path": "model"})
        self.job(files, reply(archive("model", data), cut=200_000), files, rest).download(dest)
        self.assertGreater(int(self.requests[-1]["offset"]), 100_000)
        self.assertEqual({path.name: path.read_bytes() for path in dest.iterdir()}, {"model": data})

    def test_a_second_download_skips_what_arrived_before_a_break(self) -> None:
        dest, files, gone = self.folder(), listing({"path": "a"}, {"path": "b"}), reply({"error": "gone"}, 410)
        job = self.job(files, reply(archive("a", b"1")), gone, files, reply(archive("b", b"2")))
        self.assertRaises(tfmesos.NotFound, job.download, dest)
        self.assertEqual({path.name: path.read_text() for path in job.download(dest).iterdir()}, {"a": "1", "b": "2"})
        self.assertEqual(self.requests[-1]["after"], "a")

    def test_a_file_that_has_changed_starts_anew(self) -> None:
        dest, files = self.folder(), listing({"path": "model"})
        self.job(files, reply(archive("model", bytes(300_000)), cut=200_000), files, reply(archive("model", b"new", "v2"))).download(dest)
        self.assertEqual((dest / "model").read_bytes(), b"new")

    def test_a_download_writes_nothing_outside_its_folder(self) -> None:
        dest, outside = self.folder(), self.folder()
        (dest / "link").symlink_to(outside)
        for name in (f"../{outside.name}/a", f"{outside}/a", "link/a"):
            with self.assertRaises(tfmesos.DownloadError):
                self.job(listing({"path": name}), reply(archive(name, b"x"))).download(dest)
        for target in ("..", str(outside), "link/../a"):
            with self.assertWarnsRegex(tfmesos.JobWarning, "was not copied"):
                self.job(listing({"path": "new", "type": "link", "target": target})).download(dest)
        self.assertFalse(os.path.lexists(dest / "new"))
        self.assertEqual(list(outside.iterdir()), [])

    def test_a_file_that_is_never_sent_is_an_error(self) -> None:
        files = listing({"path": "model"})
        with self.assertRaisesRegex(tfmesos.DownloadError, "has not sent"):
            self.job(files, reply(archive("other", b"x")), files).download(self.folder())
