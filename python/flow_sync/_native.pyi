from typing import Any, final

__all__ = [
    "Bell",
    "Call",
    "Overlay",
    "PacketIn",
    "Programmer",
    "Revision",
    "Subscription",
    "Transaction",
]

@final
class PacketIn:
    """A packet that a flow sent to the controller."""

    @property
    def packet(self) -> bytes:
        """The packet, from its Ethernet header on."""
    @property
    def in_port(self) -> int:
        """The number of the port that it came from."""
    @property
    def in_port_name(self) -> str | None:
        """That port's name, unless the port is a reserved one or too new to be known."""
    @property
    def reason(self) -> str:
        """Why it was sent: "action", "no_match", "invalid_ttl" or "other"."""
    @property
    def table(self) -> int:
        """The table that sent it."""
    @property
    def cookie(self) -> int:
        """The cookie of the flow that sent it, or all ones if no flow did."""
    @property
    def metadata(self) -> dict[str, int]:
        """The fields that are not in the packet, such as "reg0", unless they are zero."""
    @property
    def userdata(self) -> bytes:
        """The data of `controller(userdata=...)`."""
    @property
    def paused(self) -> bool:
        """Whether `controller(pause)` sent it, so that it can be resumed."""

@final
class Bell:
    def fileno(self) -> int: ...
    def take(self) -> list[int]: ...

@final
class Call:
    def poll(self, bell: Bell | None = None, token: int = 0) -> tuple[Any] | None: ...
    def cancel(self) -> None: ...

@final
class Programmer:
    def __new__(
        cls,
        bridge: str,
        cookies: str | None,
        exclusive: bool,
        allow_empty: bool,
        run_dir: str | None,
        state_dir: str | None,
        database: str | None,
        keys: list[str] | None,
        controller_id: int,
        read_ahead: bool,
    ) -> Programmer: ...
    def check_open(self) -> None: ...
    def start(self) -> None: ...
    def is_started(self) -> bool: ...
    def installed(self) -> Call: ...
    def status(self) -> Call: ...
    def events(self) -> Subscription: ...
    def packet_ins(self) -> Subscription: ...
    def packet_out(self, packet: bytes, actions: str, in_port: int | str | None) -> Call: ...
    def resume_packet(self, packet: PacketIn) -> Call: ...
    def stop(self) -> Call: ...
    def join(self) -> None: ...

@final
class Transaction:
    def replace(self, programmer: Programmer, scope: str, flows: str) -> None: ...
    def remove_prefix(self, prefix: str) -> None: ...
    def submit(self, programmer: Programmer, all_or_nothing: bool) -> Revision: ...

@final
class Revision:
    def installed(self) -> Call: ...

@final
class Subscription:
    def next(self) -> Call: ...
    def dropped(self) -> int: ...
    def close(self) -> None: ...

@final
class Overlay:
    def __new__(
        cls,
        local_ip: str,
        patch_port: str,
        arp_responder: bool,
        vxlan_udp_port: int,
        df_default: bool,
        csum: bool | None,
        tos: str | None,
    ) -> Overlay: ...
    def add_network(
        self, network_id: str, network_type: str, segment_id: int, local_vlan: int
    ) -> None: ...
    def remove_network(self, network_id: str) -> None: ...
    def add_fdb_entries(self, json: str) -> None: ...
    def remove_fdb_entries(self, json: str) -> None: ...
    def update_fdb_entries(self, json: str) -> None: ...
    def submit(self, programmer: Programmer) -> Revision: ...
