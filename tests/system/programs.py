"""The outside programs that an IT department puts around forgewatch. A test skips without one."""

import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pytest
import trustme

from tests.durability.servers import Server
from tests.service import free_port

DEPLOY = Path(__file__).parents[2] / "deploy"
NGINX_MAIN = """
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    {site}
}}
"""
PGBOUNCER = """
[databases]
* = host={url.hostname} port={server_port} user={url.username} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
; No session keeps anything from one transaction to the next, as on a busy pooler.
server_reset_query_always = 1
"""


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    return found or pytest.skip(f"Install {name} to run this test.")


class Certificate:
    """For 127.0.0.1, from an authority of its own."""

    def __init__(self, folder):
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        self.authority, self.chain, self.key = (
            folder / f"{name}.pem" for name in ("authority", "fullchain", "key")
        )
        authority.cert_pem.write_to_path(self.authority)
        issued.cert_chain_pems[0].write_to_path(self.chain)
        issued.private_key_pem.write_to_path(self.key)
        self.trust = ssl.create_default_context(cafile=self.authority)


def nginx(installation, port, upstream, prefix):
    """With the shipped file, changed only where the manual says to."""
    site = (DEPLOY / "nginx.conf").read_text()
    for shipped, ours in {
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/forgewatch": str(installation.folder),
        "http://127.0.0.1:8000": upstream,
        "location / ": f"location {prefix}/ ",
    }.items():
        site = site.replace(shipped, ours)
    (file := installation.folder / "nginx.conf").write_text(NGINX_MAIN.format(site=site))
    command = [program("nginx"), "-e", "stderr", "-p", installation.folder, "-c", file]
    return Server(installation, command, "getrlimit")


@contextmanager
def pgbouncer(installation):
    url, port = urlsplit(installation.env["DATABASE_URL"]), free_port()
    password = f"password={url.password}" if url.password else ""
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (file := Path(folder, "pgbouncer.ini")).write_text(
            PGBOUNCER.format(url=url, server_port=url.port or 5432, password=password, port=port)
        )
        user = ["--user=nobody"] if os.geteuid() == 0 else []  # It refuses to run as root.
        with Server(installation, [program("pgbouncer"), *user, file], "process up"):
            yield url._replace(netloc=f"{url.username}@127.0.0.1:{port}").geturl()


def tls_redis(installation, port, certificate):
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--save", ""]
    command += ["--tls-port", str(port), "--tls-auth-clients", "no"]
    command += ["--tls-cert-file", certificate.chain, "--tls-key-file", certificate.key]
    return Server(installation, command, "Ready to accept connections")


def openid_provider(installation, port, redirect_uri):
    node = program("node")
    probe = subprocess.run([node, "-e", "require.resolve('oidc-provider')"], capture_output=True)
    if probe.returncode:
        pytest.skip("Put the npm package oidc-provider on NODE_PATH to run this test.")
    command = [node, Path(__file__).with_name("provider.cjs"), str(port), redirect_uri]
    return Server(installation, command, "The provider is ready.")
