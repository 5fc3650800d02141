"""The client against the server in $TFMESOS_SERVER. The end-to-end suite starts that, and restarts it when asked."""

from __future__ import annotations

import os
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import tfmesos


class Server(unittest.TestCase):
    def setUp(self) -> None:
        self.client = tfmesos.Client()
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def app(self, cmd: str, **fields: object) -> dict[str, Any]:
        return {
            "id": self.id().rpartition(".")[2].replace("_", "-"),
            "cmd": cmd,
            "cpus": 0.1,
            "mem": 64,
            "tfmesos": {"check": "off"},
            **fields,
        }

    def test_a_day(self) -> None:
        (self.folder / ".env").write_text("KEY=1")
        (self.folder / "train.sh").write_text("""
            ls -A; printf 'é %s' "$LR" >&2; cd "$TFMESOS_OUTPUT_DIR"; echo "$LR" >>rates
            mkdir -p a/b empty; for i in 1 2 3; do echo $i >"a/b/é $i"; echo '{"step": '$i', "loss": 0.'$i'}' >>metrics.jsonl; done
            ln -sf "b/é 1" a/link; chmod +x rates; touch "$(printf 'odd\\377')"
        """)
        arguments: dict[str, Any] = {"upload": self.folder, "params": {"LR": 0.5}, "idempotency_key": "день"}
        with self.assertWarnsRegex(tfmesos.JobWarning, r"credentials: \.env"):
            job = self.client.submit(self.app("sh train.sh"), **arguments)
            self.assertEqual(self.client.submit(self.app("sh train.sh"), **arguments).run, job.run)
        self.assertEqual(list(job.series("loss", follow=True)), [(1, 0.1), (2, 0.2), (3, 0.3)])
        self.assertEqual(job.wait(0, check=True).tasks[0].exit_code, 0)
        self.assertEqual(job.metrics()["loss"], 0.3)
        self.assertWarnsRegex(tfmesos.JobWarning, "its metrics are loss, step", list, job.series("los"))
        self.assertEqual([str(line) for line in job.logs(stream="stdout")], ["train.sh"])
        self.assertEqual(str(list(job.logs(stream="stderr", task="worker:0"))[-1]), "é 0.5")

        self.assertEqual([output.path for output in job.outputs("a/b")], ["a/b/é 1", "a/b/é 2", "a/b/é 3"])
        self.assertEqual(job.download(self.folder / "one", "a/b/é 2").read_text(), "2\n")
        self.assertEqual((job.download(self.folder / "some", "a/") / "link").read_text(), "1\n")
        dest = job.download(self.folder / "all")
        self.assertEqual([path.read_text() for path in sorted((dest / "a/b").iterdir())], ["1\n", "2\n", "3\n"])
        self.assertIn(b"odd\xff", os.listdir(bytes(dest)))
        self.assertTrue((dest / "empty").is_dir() and os.access(dest / "rates", os.X_OK))

        again = job.rerun(params={"LR": 0.25}, resume=True)
        again.wait(check=True)
        self.assertEqual(again.download(dest, "rates").read_text(), "0.5\n0.25\n")
        self.assertEqual([run.run for run in self.client.runs(job.id)], [again.run, job.run])
        self.assertEqual(self.client.job(job.id, job.run[:6]).status(), job.status())
        self.assertIn(job.id, [status.id for status in self.client.jobs(state=tfmesos.State.SUCCEEDED)])

    def test_a_sweep(self) -> None:
        cmd = 'cd "$TFMESOS_OUTPUT_DIR"; echo {\\"n\\": $N} >metrics.json; touch -d 2020-01-01 *; echo $N; echo "no $N" >&2; exit $N'
        job = self.client.submit(self.app(cmd), params={"N": [0, 3]})
        self.assertEqual({(line.experiment, line.text) for line in job.logs(follow=True, stream="stdout")}, {(0, "0"), (1, "3")})
        self.assertEqual([experiment.state for experiment in job.wait().experiments], ["succeeded", "failed"])
        self.assertEqual(job.experiment(0).wait(check=True).metrics, {"n": 0})
        self.assertEqual(job.experiment(1).metrics(), {"n": 3})
        copies = [job.experiment(i).download(self.folder, "metrics.json").read_text() for i in (0, 1)]
        self.assertEqual(copies, ['{"n": 0}\n', '{"n": 3}\n'], "two files of one size and time")
        with self.assertRaisesRegex(tfmesos.JobFailed, "no 3"):
            job.experiment(1).wait(check=True)

    def test_a_waiting_sweep_is_deferred_updated_and_partly_killed(self) -> None:
        job = self.client.submit(self.app("true", cpus=4000, labels={"kind": "too large"}), params={"N": [0, 1]})
        job.defer()
        job.update(priority=3, timeout=59.5)
        (status,) = self.client.jobs(state="deferred", mine=True, labels={"kind": "too large"})
        self.assertEqual((status.deferred, status.raw["priority"], status.raw["timeoutSeconds"]), (True, 3, 60))
        self.assertRaises(tfmesos.Invalid, job.experiment(0).defer)
        job.undefer()
        job.experiment(0).kill()
        self.assertEqual([experiment.state for experiment in job.status().experiments], ["killed", "queued"])
        self.assertFalse(job.status().deferred)
        job.kill()

    def test_a_sweep_file_is_sent_along(self) -> None:
        (self.folder / "é sets.csv").write_text("LR\n0.1\n1e-3\n")
        (self.folder / "job.yaml").write_text("id: sets\ncmd: 'true'\ngpus: 0\ntfmesos:\n  check: off\n  sweep: 'é sets.csv'\n")
        runs = {self.client.submit(self.folder / "job.yaml", idempotency_key="sets").run for _ in range(2)}
        sets = [experiment.params for experiment in self.client.job("sets", *runs).wait().experiments]
        self.assertEqual(sets, [{"LR": "0.1"}, {"LR": "1e-3"}])

    def test_following_outlasts_a_restart(self) -> None:
        with self.client.submit(self.app("echo up; sleep 600")) as job:
            lines = job.logs(follow=True, stream="stdout")
            self.assertEqual((next(lines).attempt, job.status().state), (1, "running"))
            self.assertRaises(tfmesos.Conflict, self.client.submit, self.app("true"))
            self.assertRaisesRegex(tfmesos.Timeout, "it is running", job.wait, 0.2)
            print("restart the server", flush=True)
            self.assertEqual(next(lines).attempt, 2)  # an embedded cluster's tasks start again with it
        self.assertEqual(list(lines), [])
        self.assertEqual([status.state for status in job.watch()], ["killed"])

    def test_refusals(self) -> None:
        with self.assertRaises(tfmesos.Invalid) as raised:
            self.client.submit(self.app("true", gpus=0.5))
        self.assertEqual(raised.exception.problems[0].field, "gpus")
        self.assertRaises(ValueError, self.client.submit, self.app("true"), idempotency_key="")
        self.assertRaises(tfmesos.NotFound, self.client.job, "/absent?run=1")
        self.assertRaises(tfmesos.Forbidden, tfmesos.Client(token="wrong").jobs)
        self.assertRaises(tfmesos.UploadError, self.client.submit, self.app("true"), upload=self.folder / "absent")
        with mock.patch.dict(os.environ, TFMESOS_SERVER_CA=""):
            self.assertRaisesRegex(tfmesos.Unreachable, "certificate", tfmesos.Client().jobs)
