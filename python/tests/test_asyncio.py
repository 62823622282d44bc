"""The awaitable forms."""

import asyncio
import os
import threading

import flow_sync
import pytest
from test_packets import FRAME

from sandbox import BRIDGE


async def cancel_once_waiting(awaitable):
    task = asyncio.ensure_future(awaitable)
    # This yields to the task, which runs until it has to wait.
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_an_agent_that_uses_no_thread(switch):
    async def main():
        async with flow_sync.Programmer(BRIDGE) as bridge, bridge.packet_ins() as packets:
            flows = "actions=controller(pause),resubmit(,1)\ntable=1,actions=controller"
            revision = bridge.replace("a", flows)
            with pytest.raises(TimeoutError, match="start"):
                await bridge.wait_async(0.01)
            await cancel_once_waiting(bridge.wait_async())
            await cancel_once_waiting(revision.wait_async())
            await cancel_once_waiting(packets.get_async())

            bridge.start()
            assert (await revision.wait_async()).added == 2
            await bridge.wait_async()
            assert (await bridge.status_async()).desired == 2
            await bridge.packet_out_async(FRAME, "resubmit(,0)")
            async for packet in packets:
                if not packet.paused:
                    break
                await bridge.resume_packet_async(packet)
            assert packet.table == 1
            assert threading.active_count() == threads
        assert [it async for it in packets] == []
        with pytest.raises(flow_sync.ClosedError):
            await bridge.wait_async()

    threads = threading.active_count()
    asyncio.run(main())
    assert len(switch.flows()) == 2


def test_a_cancelled_reader_loses_nothing(bridge):
    async def main():
        packets, witness = bridge.packet_ins(), bridge.packet_ins()
        reader = asyncio.create_task(packets.get_async())
        await asyncio.sleep(0)
        # These block the loop, so the packet arrives while the reader cannot run.
        bridge.packet_out(FRAME, "controller")
        witness.get()
        reader.cancel()
        await asyncio.wait([reader])
        assert reader.cancelled()
        assert (await packets.get_async()).packet == FRAME

    asyncio.run(main())


def test_many_tasks_share_one_socket_and_each_get_their_result(switch):
    async def main():
        async with flow_sync.Programmer(BRIDGE) as bridge:
            revisions = [
                bridge.replace(f"s{it}", f"priority={it},actions=drop") for it in range(500)
            ]
            revisions.append(bridge.replace("rival", "priority=1,actions=normal"))
            tasks = asyncio.gather(*(it.wait_async() for it in revisions), return_exceptions=True)
            await asyncio.sleep(0)
            assert len(os.listdir("/proc/self/fd")) < 100
            bridge.start()
            *reports, error = await tasks
            assert all(isinstance(it, flow_sync.Report) for it in reports)
            assert isinstance(error, flow_sync.CollisionError)

    asyncio.run(main())
    assert len(switch.flows()) == 500


def test_a_programmer_serves_one_loop_after_another(bridge):
    for priority in 1, 2:
        revision = bridge.replace("a", f"priority={priority},actions=drop")
        assert asyncio.run(revision.wait_async()).added == 1
