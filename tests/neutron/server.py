"""Stands in for neutron-server, with the networks and ports of a scenario file."""

import copy
import queue
import time
from pathlib import Path
from typing import Any
from unittest import mock

import oslo_messaging

Json = dict[str, Any]


class Server:
    """Its calls time out while the file `server_down` is in `folder`, and with `messages_lost`
    there it sends no l2population message."""

    client = mock.MagicMock()
    remote_resource_cache = mock.MagicMock()

    def __init__(self, scenario: Json, folder: Path) -> None:
        self.scenario = scenario
        self.folder = folder
        self.networks = {it["id"]: it for it in scenario["networks"]}
        self.ports = {it["id"]: it for it in scenario["local_ports"]}
        # The l2population messages that are on their way to the agent.
        self.fdb_entries: queue.Queue[Json] = queue.Queue()

    def answer(self, value: Any) -> Any:
        time.sleep(0.05)
        if (self.folder / "server_down").exists():
            time.sleep(1)
            raise oslo_messaging.MessagingTimeout("the server is down")
        return value

    def stop(self) -> None:
        pass

    def register_legacy_sg_notification_callbacks(self, *_: Any) -> None:
        pass

    def report_state(self, *_: Any) -> Any:
        return self.answer("alive")

    def tunnel_sync(self, *_: Any) -> Any:
        return self.answer({"tunnels": []})

    def get_devices_details_list_and_failed_devices(self, _: Any, ids: list[str], *__: Any) -> Json:
        return {
            "devices": [self.details(it) for it in sorted(ids)],
            "failed_devices": [],
        }

    def details(self, port_id: str) -> Json:
        port = self.ports[port_id]
        network = self.networks[port["network_id"]]
        defaults: Json = {
            "allowed_address_pairs": [],
            "port_security_enabled": True,
            "security_groups": [],
        }
        return {
            **defaults,
            **port,
            "device": port_id,
            "port_id": port_id,
            "network_type": network["network_type"],
            "segmentation_id": network["segmentation_id"],
            "physical_network": None,
            "admin_state_up": True,
            "qos_policy_id": None,
            "profile": {},
            "hints": None,
        }

    def update_device_list(
        self,
        context: Any,
        devices_up: list[str],
        devices_down: list[str],
        agent_id: Any = None,
        host: Any = None,
        refresh_tunnels: bool = False,
    ) -> Json:
        self.answer(None)
        are_lost = (self.folder / "messages_lost").exists()
        for network in {self.ports[it]["network_id"] for it in devices_up}:
            if network in self.scenario["fdb_entries"] and not are_lost:
                entries = copy.deepcopy(self.scenario["fdb_entries"][network])
                self.fdb_entries.put({network: entries})
        return {
            "devices_up": list(devices_up),
            "devices_down": [{"device": it, "exists": True} for it in devices_down],
            "failed_devices_up": [],
            "failed_devices_down": [],
        }

    def get_dvr_mac_address_by_host(self, *_: Any) -> Any:
        return self.answer(self.scenario["dvr_macs"][0])

    def get_dvr_mac_address_list(self, *_: Any) -> Any:
        return self.answer(self.scenario["dvr_macs"])

    def security_group_info_for_devices(self, _: Any, ids: list[str]) -> Json:
        members = self.scenario["sg_member_ips"]
        devices = {
            port["id"]: {
                **copy.deepcopy(port),
                "device": port["id"],
                "fixed_ips": [it["ip_address"] for it in port["fixed_ips"]],
                "security_group_rules": [],
                "security_group_source_groups": list(members),
            }
            for port in (self.ports[it] for it in ids)
            if not port["device_owner"].startswith("network:")
        }
        return {
            "devices": devices,
            "security_groups": copy.deepcopy(self.scenario["security_groups"]),
            "sg_member_ips": {
                group: {kind: [tuple(it) for it in ips] for kind, ips in kinds.items()}
                for group, kinds in members.items()
            },
        }
