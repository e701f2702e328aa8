"""What all the emulated devices do: advertise, accept a connection, and pair."""

from collections.abc import Sequence
from pathlib import Path

from bumble import hci
from bumble.core import AdvertisingData
from bumble.device import Device, DeviceConfiguration
from bumble.gatt import Service
from bumble.host import Host
from bumble.keys import JsonKeyStore, KeyStore, MemoryKeyStore
from bumble.pairing import PairingConfig, PairingDelegate
from bumble.transport.common import AsyncPipeSink

from .controller import Air, LeController

_ADVERTISING_INTERVAL_MS = 100
_DISCOVERABLE_AND_LE_ONLY = bytes([0x06])


def uuid(number: int) -> str:
    """The UUID of one of our own services or characteristics."""
    return f"4c756c6c-{number:04x}-4000-8000-000000000000"


def key_store(address: str, bonds: Path | None) -> KeyStore:
    """Where the device at `address` keeps its pairings: in the file `bonds`, or in memory."""
    return JsonKeyStore(address, str(bonds)) if bonds else MemoryKeyStore()


class Peer:
    """A device with a controller of its own. It advertises whenever it is not connected."""

    def __init__(self, air: Air, address: str, name: str) -> None:
        controller = LeController(air)
        host = Host(controller, AsyncPipeSink(controller))
        config = DeviceConfiguration(name=name, address=hci.Address(address))
        self.address = address
        self.device = Device(config=config, host=host)
        self.delegate = PairingDelegate()
        self.advertised: list[tuple[int, bytes]] = [
            (AdvertisingData.FLAGS, _DISCOVERABLE_AND_LE_ONLY),
            (AdvertisingData.COMPLETE_LOCAL_NAME, name.encode()),
        ]

    def offer(self, services: Sequence[Service]) -> None:
        self.device.add_services(services)

    async def start(self, bonds: Path | None) -> None:
        self.device.keystore = key_store(self.address, bonds)
        self.device.pairing_config_factory = lambda _: PairingConfig(
            mitm=self.delegate.io_capability != PairingDelegate.NO_OUTPUT_NO_INPUT,
            delegate=self.delegate,
            identity_address_type=PairingConfig.AddressType.RANDOM,
        )
        await self.device.power_on()
        await self.device.start_advertising(
            auto_restart=True,
            advertising_data=bytes(AdvertisingData(self.advertised)),
            advertising_interval_min=_ADVERTISING_INTERVAL_MS,
            advertising_interval_max=_ADVERTISING_INTERVAL_MS,
        )
