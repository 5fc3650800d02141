"""Runs one cell in a new kernel of the Jupyter server at a URL with a token, and prints its output."""

import json
import sys
import urllib.request

import websocket

base, query = sys.argv[1].split("?")
kernel = json.load(urllib.request.urlopen(f"{base}api/kernels?{query}", data=b'{"path": ""}'))["id"]
channels = websocket.create_connection(f"ws{base[4:]}api/kernels/{kernel}/channels?{query}", timeout=100)
header = {"msg_id": "1", "msg_type": "execute_request", "session": "test", "username": "", "version": "5.3"}
content = {"code": sys.argv[2], "silent": False}
channels.send(json.dumps({"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": content}))
while (message := json.loads(channels.recv()))["msg_type"] not in ("stream", "error"):
    pass
print(message["content"].get("text", message["content"]), end="")
