"""Groups, retries and services against the server in $TFMESOS_SERVER."""

from __future__ import annotations

import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import tfmesos

TIMEOUT = 60


def step(id: str, cmd: str, *after: str, **options: object) -> dict[str, Any]:
    return {"id": id, "cmd": cmd, "cpus": 0.1, "mem": 64, "dependencies": after, "tfmesos": {"check": "off", **options}}


def service(id: str, version: int, *after: str, **options: object) -> dict[str, Any]:
    return step(id, f"echo {version}; exec sleep 600", *after, restart="always", **options)


class Pipelines(unittest.TestCase):
    def setUp(self) -> None:
        self.client = tfmesos.Client()
        self.prefix = "/" + self.id().rpartition(".")[2].replace("_", "-")
        self.group = self.client.group(self.prefix)
        self.addCleanup(self.group.kill)

    def submit(self, *steps: dict[str, Any], **options: Any) -> list[tfmesos.Job]:
        return self.client.submit_all(list(steps), prefix=self.prefix, **options)

    def test_a_pipeline_is_mended_and_extended(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        code = Path(folder.name)
        (code / "train.sh").write_text('echo "no $N" >&2; exit $N')
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test && git rev-parse HEAD"
        head = subprocess.check_output(commit, shell=True, cwd=code, text=True).strip()

        def steps(*values: int) -> list[dict[str, Any]]:
            return [step("pick", "true", "train"), step("train", "sh train.sh", sweep={"N": values})]

        jobs = {job.id.rpartition("/")[2]: job for job in self.submit(*steps(0, 3), upload=code)}
        train, pick = jobs["train"], jobs["pick"]
        self.assertRaisesRegex(tfmesos.JobFailed, "(?s)/train failed.*no 3", self.group.wait, TIMEOUT, check=True)
        status = self.group.status()
        self.assertEqual((status.state, [step.id for step in status.steps]), ("failed", [train.id, pick.id]))

        (code / "train.sh").write_text("true")
        for _ in range(2):
            again = self.client.retry(train.id, upload=code, downstream=True, idempotency_key="mended")
            self.assertEqual([(job.id, job.run == train.run) for job in again], [(train.id, True), (pick.id, False)])
        trained, picked = self.group.wait(TIMEOUT, check=True).steps
        self.assertEqual([experiment.git for experiment in trained.experiments], [(head, False), (head, True)])
        self.assertEqual(len({experiment.upload for experiment in trained.experiments}), 2)
        self.assertEqual((picked.inputs, picked.stale), ([(train.id, train.run, 2)], []))
        self.assertRaisesRegex(tfmesos.Conflict, "nothing to retry", self.group.retry)

        self.assertEqual({job.run for job in self.submit(*steps(0, 3, 4), upload=code, extend=True)}, {train.run, picked.run})
        self.assertEqual([step.stale for step in self.group.wait(TIMEOUT, check=True).steps], [[], [train.id]])
        (fresh,) = self.group.retry(downstream=True)
        self.assertEqual(fresh.wait(TIMEOUT, check=True).inputs, [(train.id, train.run, 3)])

    def test_a_single_value_extends_a_sweep(self) -> None:
        (job,) = self.submit(step("sweep", "echo $N"), params={"N": [1, 2]})
        for value in (3, [4], 3):
            extended = self.client.submit(step("sweep", "echo $N"), params={"N": value}, prefix=self.prefix, extend=True)
            self.assertEqual(extended.run, job.run)
        last = job.wait(TIMEOUT, check=True)
        self.assertEqual([experiment.params["N"] for experiment in last.experiments], ["1", "2", "3", "4"])
        self.assertEqual(last.raw, job.status().raw)
        self.assertEqual([line.text for line in job.experiment(3).logs(stream="stdout")], ["4"])

    def test_a_killed_sweep_ends_and_is_retried(self) -> None:
        (job,) = self.submit(step("sweep", "exec sleep 600", array=3, maxParallel=1))
        with job:
            changes = job.watch(TIMEOUT)
            next(status for status in changes if status.state == "running")
            self.assertRaisesRegex(tfmesos.Timeout, "sweep@.* after 0 s: it is running", self.group.wait, 0)
        *_, last = changes
        self.assertEqual((last.state, last.raw), ("killed", job.status().raw))
        self.assertEqual([again.run for again in self.group.retry()], [job.run])
        self.group.kill()
        self.assertEqual(self.group.wait(TIMEOUT).state, "killed")

    def test_a_service_is_replaced_and_rolled_back(self) -> None:
        def version(job: tfmesos.Job) -> str:
            self.assertTrue(job.wait(TIMEOUT, check=True, ready=True).ready)
            return next(job.logs(follow=True, stream="stdout", timeout=TIMEOUT)).text

        (first,) = self.submit(service("serve", 1))
        self.assertEqual(self.group.wait(TIMEOUT, check=True).state, "succeeded")
        self.assertRaises(tfmesos.Conflict, self.submit, service("serve", 2))
        second = self.client.submit(service("serve", 2), prefix=self.prefix, replace=True)
        self.assertEqual(version(second), "2")
        self.assertEqual(version(self.client.rollback(first.id)), "1")
        self.assertEqual(version(self.client.rollback(first.id, second.run[:8])), "2")
        self.group.kill()
        self.assertEqual(self.client.job(first.id).wait(TIMEOUT).state, "killed")

    def test_a_failed_step_leaves_the_service_as_it_was(self) -> None:
        (old,) = self.submit(service("serve", 1))
        old.wait(TIMEOUT, check=True, ready=True)
        _, new = self.submit(step("pick", "false"), service("serve", 2, "pick"), replace=True)
        self.assertRaisesRegex(tfmesos.JobFailed, "/pick failed", self.group.wait, TIMEOUT, check=True)
        status = self.group.status()
        (served,) = (step for step in status.steps if step.id == old.id)
        self.assertEqual((status.state, served.run, served.ready), ("failed", old.run, True))
        self.assertIn(new.run, served.service.failure if served.service else "")
        self.assertRaisesRegex(tfmesos.JobFailed, "serve failed", new.wait, TIMEOUT, check=True, ready=True)
        self.assertRaisesRegex(tfmesos.JobFailed, "failed to roll out: Run " + new.run, old.wait, TIMEOUT, check=True, ready=True)
        self.assertEqual(self.client.rollback(old.id).wait(TIMEOUT, check=True, ready=True).run, old.run)

    def test_a_first_rollout_times_out(self) -> None:
        self.submit({**service("serve", 1, rolloutTimeout="1s"), "healthChecks": [{"protocol": "COMMAND", "command": {"value": "false"}}]})
        self.assertRaisesRegex(tfmesos.JobFailed, "failed to roll out: .*rolloutTimeout", self.group.wait, TIMEOUT, check=True)

    def test_a_job_with_the_id_of_a_group(self) -> None:
        jobs = [*self.submit(step("step", "false")), self.client.submit(step(self.prefix, "false"))]
        for job, id in zip(jobs, (self.prefix + "/", self.prefix)):
            job.wait(TIMEOUT)
            self.assertEqual([again.id for again in self.client.retry(id)], [job.id])
        self.assertRaises(tfmesos.NotFound, self.client.group("/absent").wait)
        self.assertRaises(tfmesos.NotFound, self.client.group, "/")
        self.assertRaisesRegex(ValueError, "prefix", self.client.submit, step("a", "true"), prefix="")
        self.assertRaisesRegex(ValueError, "run", self.client.rollback, self.prefix, "")
