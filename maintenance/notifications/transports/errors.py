"""Says why a message did not arrive, in words that an administrator can act on."""

import smtplib
import socket
import ssl
from http.client import HTTPException

from urllib3.exceptions import HTTPError, ProxyError

from fleet.validation.errors import InputError

# The first that fits is taken, so the special come before the general.
EXPLANATIONS: dict[type[Exception], str] = {
    ProxyError: "The proxy is unreachable, or refused. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.",
    smtplib.SMTPAuthenticationError: "The mail server refused the user name or the password. "
    "Check FORGEWATCH_EMAIL_URL.",
    smtplib.SMTPNotSupportedError: "The mail server does not offer the encryption or the sign-in "
    "that FORGEWATCH_EMAIL_URL asks for.",
    ssl.SSLCertVerificationError: "Its certificate has expired, is for another name, or is from an "
    "authority that this server does not trust. SSL_CERT_FILE can name your own.",
    ssl.SSLError: "No encrypted connection could be made. Check the scheme and the port.",
    socket.gaierror: "Its host name was not found. Check the spelling.",
    UnicodeError: "Its address or password has a character that cannot be sent.",
    ConnectionRefusedError: "It refused the connection. Check the host and the port.",
    TimeoutError: "It did not answer in time.",
    smtplib.SMTPServerDisconnected: "The mail server closed the connection.",
    ConnectionError: "It closed the connection without an answer.",
    HTTPException: "Its answer is not HTTP. Check the scheme and the port.",
    OSError: "It cannot be reached. Check the address and the network.",
    HTTPError: "The call broke off. The server's log says why.",
}


class RefusedError(Exception):
    """The receiver did not take the message."""


def explain(error: Exception) -> str:
    if isinstance(error, RefusedError | InputError):
        return str(error)
    causes = _with_causes(error)
    for kind, explanation in EXPLANATIONS.items():
        if any(isinstance(cause, kind) for cause in causes):
            return explanation
    return "It could not be sent. The server's log says why."


def _with_causes(error: BaseException) -> list[BaseException]:
    """Libraries wrap the error that tells the most."""
    cause = error.__cause__ or error.__context__
    return [error, *(_with_causes(cause) if cause else [])]
