"""Jupyter's settings as a task. They win over the image's own, which may ask for no token."""

import os
import secrets

from traitlets.config import get_config  # type: ignore[import-not-found,unused-ignore]

address = os.environ["MESOS_AGENT_ENDPOINT"].rpartition(":")[0]
port = int(os.environ["PORT0"])

# Jupyter may read this file more than once. The token is on no command line, where other users would see it.
if "NOTEBOOK_TOKEN" not in os.environ:
    os.environ["NOTEBOOK_TOKEN"] = secrets.token_hex(24)
    print(f"Open http://{address}:{port}/?token={os.environ['NOTEBOOK_TOKEN']}", flush=True)

c = get_config()
c.IdentityProvider.token = os.environ["NOTEBOOK_TOKEN"]
c.ServerApp.ip = address
c.ServerApp.port = port
c.ServerApp.port_retries = 0
c.ServerApp.root_dir = os.environ["TFMESOS_OUTPUT_DIR"]  # notebooks outlive the task there
c.ServerApp.allow_root = True
c.ServerApp.open_browser = False
