"""JupyterHub, reporting its exceptions to SENTRY_DSN."""

import os
import socket
import subprocess
import time

import sentry_sdk
from jupyterhub.app import main
from sentry_sdk.integrations.tornado import TornadoIntegration

# Without the default integrations, the access line that is logged for a 500 is no second event.
sentry_sdk.init(
    default_integrations=False,
    integrations=[TornadoIntegration()],
    in_app_include=["jupyterhub"],
    project_root="/app",
    data_collection={"stack_frame_variables": False},
    transport_queue_size=100_000,
)
sentry_sdk.get_global_scope().set_tags(
    {
        "wafp.run-id": os.getenv("WAFP_RUN_ID"),
        "wafp.fuzzer-id": os.getenv("WAFP_FUZZER_ID"),
    }
)

# The hub would give a proxy of its own only 10 seconds to start, too few on a busy machine.
os.environ["CONFIGPROXY_AUTH_TOKEN"] = "wafp-proxy-token"
proxy = subprocess.Popen(
    [
        "configurable-http-proxy",
        "--ip=0.0.0.0",
        "--port=8000",
        "--api-port=8001",
        "--error-target=http://127.0.0.1:8081/hub/error",
    ]
)
while proxy.poll() is None:
    try:
        socket.create_connection(("localhost", 8001)).close()
        break
    except OSError:
        time.sleep(0.1)

try:
    main()
finally:
    sentry_sdk.flush(20)
