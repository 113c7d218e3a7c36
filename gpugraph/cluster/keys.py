"""The cluster's key: one private key with its self-signed certificate, which every member both shows and trusts."""

from __future__ import annotations

import os
import sys
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from gpugraph.framework import errors
from gpugraph.framework.error_translation import translated_file_errors

NAME = "cluster.gpugraph.invalid"  # in the certificate, in the place of any host's name
_MAX_FILE_BYTES = 1 << 16


class Key(NamedTuple):
    """Both halves, as PEM."""

    private: bytes
    certificate: bytes


def key_path() -> Path:
    """Where the key is kept."""
    if chosen := os.environ.get("GPUGRAPH_CLUSTER_KEY"):
        return Path(chosen)
    directory = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME", "")
    return (Path(directory) if os.path.isabs(directory) else Path.home() / ".config") / "gpugraph" / "cluster.key"


@translated_file_errors()
def load_key() -> Key:
    """The key, which is made if there is none yet. Of several processes that make one at once, the first wins."""
    path = key_path()
    if not path.exists():
        _create(path)
    with path.open("rb") as file:
        if sys.platform != "win32" and os.fstat(file.fileno()).st_mode & 0o077:
            problem = f"Other users have access to the cluster's key, and so to your account. Run: chmod 600 {path}"
            raise errors.PermissionDeniedError(None, None, problem)
        content = file.read(_MAX_FILE_BYTES)
    try:
        private = load_pem_private_key(content, password=None)
        certificate = x509.load_pem_x509_certificate(content)
        is_whole = certificate.public_key() == private.public_key()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        is_whole = False
    if not is_whole:
        problem = (
            f"{path} is not a cluster's key. Copy it again from another host, or delete it to have a new one made."
        )
        raise errors.DataLossError(None, None, problem)
    return Key(
        private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), certificate.public_bytes(Encoding.PEM)
    )


def _create(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, staged = tempfile.mkstemp(dir=path.parent)  # which only its owner can read
    try:
        with open(descriptor, "wb") as file:
            file.write(_new_key())
            file.flush()
            os.fsync(descriptor)
        with suppress(FileExistsError):
            os.link(staged, path)  # unlike a rename, it never replaces a key that another task has begun to use
    finally:
        os.remove(staged)


def _new_key() -> bytes:
    private = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, NAME)])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(private.public_key())
        .serial_number(x509.random_serial_number())
        # No host's clock, right or wrong, may end a job. A key is withdrawn by deleting it.
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(NAME)]), critical=False)
        .sign(private, hashes.SHA256())
    )
    secret = private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return secret + certificate.public_bytes(Encoding.PEM)
