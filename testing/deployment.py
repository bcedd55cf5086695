"""A shared dashboard as a lab deploys it, on loopback: a read-only user, nginx and a provider."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from testing.identity_provider import CLIENT_ID, CLIENT_SECRET
from testing.workspace import INTERLOCI_EXECUTABLE, find_free_port, is_listening, wait_until
from warehouse.workspace.permissions import restrict_store
from warehouse.workspace.settings import SECRET_VARIABLE

_PROVIDER_DIRECTORY = Path(__file__).with_name("openid_provider")
_OWNER_USER_ID = 65534
# Buffer sizes are nginx's defaults, which limit the headers of a redirect.
_NGINX_SERVER = """
    server {{
        listen 127.0.0.1:{public_port} ssl;
        location / {{
            proxy_pass http://127.0.0.1:{port};
            proxy_http_version 1.1;
            proxy_max_temp_file_size 0;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto https;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
        }}
    }}
"""
_NGINX_CONFIGURATION = """
    daemon off; master_process off; pid nginx.pid; events {{}}
    http {{
        access_log off; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
        uwsgi_temp_path uwsgi; scgi_temp_path scgi;
        {servers}
    }}
"""


@contextmanager
def deploy_dashboard(lab, directory, find_program, *, allow):
    """Serve a workspace over HTTPS with sign-in, and stop every server on exit.

    Args:
        lab: The workspace's driver. Its settings are replaced.
        directory: A new directory for the certificate, the configuration and the log.
        find_program: The `require_program` fixture.
        allow: The value of `sign_in.allow`.

    Yields:
        The dashboard's `url`, the provider's `issuer`, and the dashboard's `log_path`.
    """
    if not (_PROVIDER_DIRECTORY / "node_modules").is_dir():
        pytest.skip("Run `npm install` in testing/openid_provider")
    ports = set()
    while len(ports) < 4:
        ports.add(find_free_port())
    dashboard_port, public_port, provider_port, issuer_port = ports
    url, issuer = f"https://127.0.0.1:{public_port}", f"https://localhost:{issuer_port}"
    sign_in = {"issuer": issuer, "client_id": CLIENT_ID, "allow": allow}
    lab.write_settings(dashboard={"url": url, "sign_in": sign_in}, group=str(os.getegid()))
    restrict_store(lab.workspace)
    directory.mkdir()
    _create_certificate(directory, find_program("openssl"))
    servers = _NGINX_SERVER.format(public_port=public_port, port=dashboard_port)
    servers += _NGINX_SERVER.format(public_port=issuer_port, port=provider_port)
    (directory / "nginx.conf").write_text(_NGINX_CONFIGURATION.format(servers=servers))
    client = {
        "client_id": CLIENT_ID,
        "client_secret": CLIENT_SECRET,
        "redirect_uris": [f"{url}/signed-in"],
    }
    provider = [find_program("node"), _PROVIDER_DIRECTORY / "server.js", provider_port, issuer]
    commands = {
        provider_port: [*provider, json.dumps(client)],
        public_port: [find_program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"],
    }
    environment = os.environ | {
        SECRET_VARIABLE: CLIENT_SECRET,
        "SSL_CERT_FILE": str(directory / "certificate.pem"),
        "no_proxy": "*",
    }
    log_path = directory / "dashboard.log"
    with ExitStack() as stack:
        prefix = stack.enter_context(_deny_writes(lab, find_program))
        log = stack.enter_context(log_path.open("w"))
        dashboard = [INTERLOCI_EXECUTABLE, "-C", lab.root, "dashboard", "--port", dashboard_port]
        commands[dashboard_port] = [*prefix, *dashboard]
        for port, command in commands.items():
            stderr = log if port == dashboard_port else None
            stack.enter_context(_run_server(command, port, env=environment, stderr=stderr))
        yield SimpleNamespace(url=url, issuer=issuer, log_path=log_path)


def _create_certificate(directory, openssl):
    arguments = (
        "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out certificate.pem "
        "-subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
    )
    subprocess.run([openssl, *arguments.split()], cwd=directory, check=True, capture_output=True)


@contextmanager
def _deny_writes(lab, find_program):
    """Yield a command prefix for a process that can only read the workspace's public files.

    Under root, the files are given to another user, and the process drops root's capabilities, so
    it reads them through their group. Otherwise the owner's own permissions are removed.
    """
    workspace = lab.workspace
    owner_only = [workspace.private_directory, workspace.state_directory]
    store = workspace.store_directory
    prefix, restricted = [], {}
    if os.geteuid() == 0:
        prefix = [find_program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
        for path in (lab.root, *lab.root.rglob("*")):
            os.lchown(path, _OWNER_USER_ID, -1)
    else:
        directories = [path for path in (lab.root, store, *store.rglob("*")) if path.is_dir()]
        restricted = {path: path.stat().st_mode for path in directories}
        for path in reversed(directories):
            path.chmod(0 if path in owner_only else 0o500)
    try:
        for command in (["touch", store / "probe"], ["ls", workspace.private_directory]):
            assert subprocess.run([*prefix, *command], capture_output=True).returncode
        yield prefix
    finally:
        for path, mode in restricted.items():
            path.chmod(mode)


@contextmanager
def _run_server(command, port, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, command
            yield
        finally:
            process.terminate()
