"""What each identity may publish and subscribe to, derived from the table of subjects."""

from collections.abc import Iterable
from dataclasses import dataclass

from evomesh.bus import subjects
from evomesh.bus.subjects import Queue, Rpc
from evomesh.format1 import leftovers
from evomesh.identities import CLIENT, GATEWAY, MEMORY, OBSERVER, SERVICES, TENANT
from evomesh.records import DEFAULT_TENANT


@dataclass(frozen=True)
class Permissions:
    publish: frozenset[str]
    subscribe: frozenset[str]


def agent_permissions(
    agent: str, receivers: Iterable[str], tool_servers: Iterable[str]
) -> Permissions:
    """Gives an agent its own subjects and its edges.

    It gets no inbox and no JetStream, since either would be a way around the edges.
    """
    edges = {subjects.MESH.at(agent, receiver) for receiver in receivers}
    edges |= {subjects.TOOL.at(agent, server) for server in tool_servers}
    return Permissions(
        publish=frozenset({f"up.{agent}.*", *edges}),
        subscribe=frozenset({f"down.{agent}.*", subjects.MESH.at("*", agent)}),
    )


def tenant_permissions(tenant: str) -> Permissions:
    if tenant == DEFAULT_TENANT:
        return permissions_of(CLIENT)
    return Permissions(
        publish=frozenset(s.at(tenant) for s in subjects.ALL if TENANT in s.publishers),
        subscribe=frozenset({subjects.TENANT_DONE.at(tenant), _replies_to(tenant)}),
    )


def permissions_of(identity: str) -> Permissions:
    """Gives the permissions of a service, the client or the observer."""
    publish = {s.at() for s in subjects.ALL if identity in s.publishers}
    heard = [subject for subject in subjects.ALL if identity in subject.subscribers]
    subscribe = {subject.at() for subject in heard if not isinstance(subject, Queue)}
    for subject in heard:
        if isinstance(subject, Queue):
            publish |= _consuming(subject.stream, identity)
        elif isinstance(subject, Rpc):
            publish |= {f"{subjects.inbox(asker)}.>" for asker in subject.publishers}
    if identity in SERVICES:
        subscribe.add(f"{subjects.inbox(identity)}.>")
    if identity == CLIENT:
        subscribe.add(_replies_to(DEFAULT_TENANT))
    if identity == OBSERVER:
        subscribe |= {"events.>", "mesh.>", "tasks.done.>", "tenants.*.tasks.done.>"}
    if identity == GATEWAY:
        # It declares the streams, and answers a client that submits a task as a request.
        publish |= {"$JS.API.STREAM.>", "$JS.API.CONSUMER.>"}
        publish |= {_replies_to(DEFAULT_TENANT), _replies_to("*")}
        subscribe |= {queue.at() for queue in subjects.INTAKE}
    if identity == MEMORY:
        publish |= leftovers.STREAM_RIGHTS
    return Permissions(frozenset(publish), frozenset(subscribe))


def _replies_to(tenant: str) -> str:
    return f"{subjects.client_inbox(tenant)}.>"


def _consuming(stream: str, consumer: str) -> set[str]:
    return {
        f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}",
        f"$JS.ACK.{stream}.{consumer}.>",
        f"$JS.ACK.*.*.{stream}.{consumer}.>",  # newer servers put a domain and an account first
    }
