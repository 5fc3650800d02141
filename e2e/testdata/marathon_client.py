"""Takes an app and a group through their lives with the marathon package, as its users do.

Arguments: the server's URL, and the image to run in, if any.
"""

import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from marathon import MarathonApp, MarathonClient
from marathon.exceptions import ConflictError, MarathonHttpError, NotFoundError
from marathon.models import MarathonGroup

GIVE_UP = 120

client = MarathonClient(sys.argv[1], timeout=GIVE_UP)
container = {"docker": {"image": sys.argv[2]}} if len(sys.argv) > 2 else None
incoming: "queue.Queue[Any]" = queue.Queue()
events: list[Any] = []


def follow() -> None:
    for event in client.event_stream():
        incoming.put(event)


def await_event(kind: str, **wanted: object) -> None:
    while not any(e.event_type == kind and all(getattr(e, k, None) == v for k, v in wanted.items()) for e in events):
        event = incoming.get(timeout=GIVE_UP)
        if isinstance(event, Exception):
            raise event
        events.append(event)


def deployed(result: dict[str, str]) -> None:
    await_event("deployment_success", id=result["deploymentId"])


def refused(error: type[Exception], call: Callable[[], object]) -> Any:
    try:
        call()
    except error as raised:
        return raised
    raise AssertionError(f"no {error.__name__}")


def service(**fields: object) -> Any:
    check = {"protocol": "COMMAND", "command": "true", "intervalSeconds": 1, "delaySeconds": 0}
    defaults = {"cmd": "exec sleep 1000", "cpus": 0.1, "mem": 64, "container": container, "health_checks": [check]}
    return MarathonApp(**{**defaults, **fields})


def task_ids(app_id: str) -> set[str]:
    return {task.id for task in client.list_tasks(app_id)}


def an_app() -> None:
    created = client.create_app("/web", service(env={"MODEL": "one"}, labels={"team": "vision"}))
    deployed({"deploymentId": created.deployments[0].id})
    (first,) = task_ids("/web")
    await_event("status_update_event", task_id=first, task_status="TASK_RUNNING")
    refused(ConflictError, lambda: client.create_app("/web", service()))
    assert refused(MarathonHttpError, lambda: client.create_app("/half", service(gpus=0.5))).error_details[0]["path"] == "/gpus"

    deployed(client.scale_app("/web", delta=1))
    scaled = task_ids("/web")
    assert len(scaled) == 2 and first in scaled, scaled

    app = client.get_app("/web", embed_task_stats=True)
    assert (app.tasks_running, app.tasks_healthy, app.task_stats.total_summary.stats.counts.running) == (2, 2, 2), app
    app.env["MODEL"] = "two"
    deployed(client.update_app("/web", app))
    assert len(task_ids("/web") - scaled) == 2 and not task_ids("/web") & scaled
    assert [client.get_version("/web", v).env["MODEL"] for v in client.list_versions("/web")] == ["two", "one", "one"]
    assert [(a.id, len(a.tasks)) for a in client.list_apps(label="team==vision", embed_tasks=True)] == [("/web", 2)]

    stuck = client.update_app("/web", MarathonApp(cpus=1000))["deploymentId"]
    assert [(d.id, d.affected_apps) for d in client.list_deployments()] == [(stuck, ["/web"])]
    assert [(item.app.id, item.count) for item in client.list_queue()] == [("/web", 2)]
    deployed(client.delete_app("/web", force=True))
    await_event("deployment_failed", id=stuck)
    await_event("app_terminated_event", app_id="/web")
    refused(NotFoundError, lambda: client.get_app("/web"))


def a_group() -> None:
    deployed(client.create_group(MarathonGroup(id="/lab", apps=[service(id="db"), service(id="ui", dependencies=["/lab/db"])])))
    await_event("group_change_success", group_id="/lab")
    assert [(g.id, [a.id for a in g.apps]) for g in client.list_groups()] == [("/lab", ["/lab/db", "/lab/ui"])]

    deployed(client.scale_group("/lab", 2))
    db, ui = task_ids("/lab/db"), task_ids("/lab/ui")
    assert (len(db), len(ui)) == (2, 2)

    group = client.get_group("/lab")
    group.apps[1].cmd = "exec sleep 2000"
    deployed(client.update_group("/lab", group))
    assert task_ids("/lab/db") == db and len(task_ids("/lab/ui") - ui) == 2

    deployed(client.delete_group("/lab"))
    assert (client.list_groups(), client.list_tasks()) == ([], [])


threading.excepthook = lambda failure: incoming.put(failure.exc_value)
threading.Thread(target=follow, daemon=True).start()
await_event("event_stream_attached")
assert b"pong" in client.ping() and client.get_info().framework_id and client.get_leader()["leader"]
for scenario in an_app, a_group:
    began = time.monotonic()
    scenario()
    print(f"{scenario.__name__}: ok in {time.monotonic() - began:.1f} s")
print(len(events), "events of", len({event.event_type for event in events}), "types")
