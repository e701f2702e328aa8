"""An emulated Bluetooth LE radio for a UART, and the devices within its range."""
