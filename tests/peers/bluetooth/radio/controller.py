"""Bumble's controller and link, with what Linux needs of them added."""

import asyncio

from bumble import hci, ll
from bumble.controller import Controller
from bumble.core import PhysicalTransport
from bumble.link import LocalLink

_SUCCESS = hci.HCI_StatusReturnParameters(hci.HCI_ErrorCode.SUCCESS)
_ACCEPT_LIST_ONLY = 1


class Air(LocalLink):
    """Carries packets between controllers."""

    def send_acl_data(
        self,
        sender_controller: Controller,
        destination_address: hci.Address,
        transport: PhysicalTransport,
        data: bytes,
    ) -> None:
        # Bumble's own names the sender by its random address, even if it used its public one.
        connection = sender_controller.le_connections.get(destination_address)
        receiver = self.find_le_controller(destination_address)
        if connection and receiver:
            asyncio.get_running_loop().call_soon(
                receiver.on_link_acl_data, connection.self_address, transport, data
            )


class LeController(Controller):
    """A Bluetooth LE controller without extended advertising, which Linux fails with."""

    le_features = hci.LeFeatureMask.LE_ENCRYPTION
    le_acl_data_packet_length = 251

    def __init__(self, air: Air, address: str | None = None) -> None:
        super().__init__(address or "peer", link=air, public_address=address)
        # Bumble claims commands that it cannot answer.
        self.supported_commands = {
            code
            for code in Controller.supported_commands
            if hasattr(self, f"on_{hci.HCI_Command.command_name(code).lower()}")
        }
        self._accept_list: set[hci.Address] = set()
        self._reported: set[hci.Address] = set()

    def on_hci_command_packet(self, command: hci.HCI_Command) -> None:
        if hasattr(self, f"on_{command.name.lower()}"):
            super().on_hci_command_packet(command)
        else:
            unknown = hci.HCI_ErrorCode.UNKNOWN_HCI_COMMAND_ERROR
            self._send_hci_command_status(unknown, command.op_code)

    def on_hci_reset_command(self, _: hci.HCI_Reset_Command) -> hci.HCI_StatusReturnParameters:
        for connection in self.le_connections.values():
            silence = hci.HCI_ErrorCode.CONNECTION_TIMEOUT_ERROR
            connection.send_ll_control_pdu(ll.TerminateInd(silence))
        self.le_connections.clear()
        self.le_legacy_advertiser.stop()
        self.le_scan_enable = False
        self.pending_le_connection = None
        self._accept_list.clear()
        return _SUCCESS

    def on_hci_le_create_connection_cancel_command(
        self, _: hci.HCI_LE_Create_Connection_Cancel_Command
    ) -> hci.HCI_StatusReturnParameters:
        if not self.pending_le_connection:
            return hci.HCI_StatusReturnParameters(hci.HCI_ErrorCode.COMMAND_DISALLOWED_ERROR)
        peer = self.pending_le_connection.peer_address
        self.pending_le_connection = None
        cancelled = hci.HCI_LE_Connection_Complete_Event(
            status=hci.HCI_ErrorCode.UNKNOWN_CONNECTION_IDENTIFIER_ERROR,
            connection_handle=0,
            role=hci.Role.CENTRAL,
            peer_address_type=peer.address_type,
            peer_address=peer,
            connection_interval=0,
            peripheral_latency=0,
            supervision_timeout=0,
            central_clock_accuracy=0,
        )
        asyncio.get_running_loop().call_soon(self.send_hci_packet, cancelled)
        return _SUCCESS

    # Without the filters below, a host that waits for its keyboard would never be idle.

    def on_advertising_pdu(self, pdu: ll.AdvInd | ll.AdvExtInd) -> None:
        address = pdu.advertiser_address
        if self.pending_le_connection and self.pending_le_connection.peer_address == address:
            self.create_le_connection(address)
            return
        is_unwanted = (
            self.le_scanning_filter_policy & _ACCEPT_LIST_ONLY and address not in self._accept_list
        )
        is_duplicate = self.filter_duplicates and address in self._reported
        if self.le_scan_enable and not is_unwanted and not is_duplicate:
            self._reported.add(address)
            super().on_advertising_pdu(pdu)

    def on_hci_le_set_scan_enable_command(
        self, command: hci.HCI_LE_Set_Scan_Enable_Command
    ) -> hci.HCI_StatusReturnParameters:
        self._reported.clear()
        return super().on_hci_le_set_scan_enable_command(command)

    def on_hci_le_clear_filter_accept_list_command(
        self, _: hci.HCI_LE_Clear_Filter_Accept_List_Command
    ) -> hci.HCI_StatusReturnParameters:
        self._accept_list.clear()
        return _SUCCESS

    def on_hci_le_add_device_to_filter_accept_list_command(
        self, command: hci.HCI_LE_Add_Device_To_Filter_Accept_List_Command
    ) -> hci.HCI_StatusReturnParameters:
        if len(self._accept_list) >= self.filter_accept_list_size:
            return hci.HCI_StatusReturnParameters(hci.HCI_ErrorCode.MEMORY_CAPACITY_EXCEEDED_ERROR)
        self._accept_list.add(command.address)
        return _SUCCESS

    def on_hci_le_remove_device_from_filter_accept_list_command(
        self, command: hci.HCI_LE_Remove_Device_From_Filter_Accept_List_Command
    ) -> hci.HCI_StatusReturnParameters:
        self._accept_list.discard(command.address)
        return _SUCCESS
