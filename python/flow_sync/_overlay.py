"""A tunnel bridge that is fed l2population's messages."""

import json
from ipaddress import IPv4Address, IPv6Address
from typing import Any, Literal

from . import _native
from ._arguments import integer
from ._errors import ClosedError
from ._programmer import Programmer, Revision


class Overlay:
    """Makes the tunnel ports and the flows of Neutron's br-tun. A bridge takes one overlay.

    Its methods change nothing on the switch until `submit`. One that raises ValueError has changed
    nothing at all. The settings are those of an overlay file.
    """

    def __init__(
        self,
        bridge: Programmer,
        local_ip: str | IPv4Address | IPv6Address,
        *,
        patch_port: str = "patch-int",
        arp_responder: bool = False,
        vxlan_udp_port: int = 4789,
        df_default: bool = True,
        csum: bool | None = None,
        tos: int | Literal["inherit"] | None = None,
    ) -> None:
        if not isinstance(bridge, Programmer):
            raise TypeError(f"bridge must be a Programmer, not {type(bridge).__name__}")
        self._bridge = bridge
        self._submitted = False
        self._native = _native.Overlay(
            local_ip=str(local_ip),
            patch_port=patch_port,
            arp_responder=arp_responder,
            vxlan_udp_port=integer("vxlan_udp_port", vxlan_udp_port, bits=16, least=1),
            df_default=df_default,
            csum=csum,
            tos=None if tos is None else str(tos),
        )

    def add_network(
        self, network_id: str, *, network_type: str, segment_id: int, local_vlan: int
    ) -> None:
        """Adds a "vxlan", "gre" or "geneve" network. Adding the same one again does nothing."""
        self._native.add_network(
            network_id,
            network_type,
            integer("segment_id", segment_id, bits=32),
            integer("local_vlan", local_vlan, bits=16),
        )

    def remove_network(self, network_id: str) -> None:
        """Removes a network and all of its entries, if there is one."""
        self._native.remove_network(network_id)

    def add_fdb_entries(self, fdb_entries: dict[str, Any]) -> None:
        """Takes `{network: {"ports": {remote: [[mac, ip], ...]}}}`. Skips unknown networks."""
        self._native.add_fdb_entries(json.dumps(fdb_entries))

    def remove_fdb_entries(self, fdb_entries: dict[str, Any]) -> None:
        """Takes a message of the same shape as `add_fdb_entries` does."""
        self._native.remove_fdb_entries(json.dumps(fdb_entries))

    def update_fdb_entries(self, fdb_entries: dict[str, Any]) -> None:
        """Takes `{"chg_ip": {network: {remote: {"before": [[mac, ip]], "after": [...]}}}}`."""
        self._native.update_fdb_entries(json.dumps(fdb_entries))

    def submit(self) -> Revision:
        """Hands the bridge what has changed since the last call, as one transaction.

        Raises ClosedError once a transaction or another overlay has changed this one's scopes.
        """
        if self._submitted and self._bridge._overlay is not self._native:
            raise ClosedError(
                "a transaction or another Overlay has changed this overlay's scopes, whose names "
                'start with "overlay"; make a new Overlay and add its networks again'
            )
        revision = self._native.submit(self._bridge._native)
        self._bridge._overlay = self._native
        self._submitted = True
        return Revision(self._bridge._native, revision)
