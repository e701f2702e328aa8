"""The runtime's ELF file: its bytes, its functions, and the types of its variables."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile


@dataclass
class Type:
    name: str
    size: int
    # Each with its offset. An array's are named by their numbers.
    members: dict[str, tuple[int, Type]] = field(default_factory=dict)
    # What a plain enum or a bool may be.
    numbers: list[int] = field(default_factory=list)
    # The offset and size of an enum's tag, and its variants. One may have no tag of its own.
    tag: tuple[int, int] = (0, 0)
    variants: dict[str, tuple[int | None, Type]] = field(default_factory=dict)
    is_bytes: bool = False
    is_struct: bool = False


class Binary:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            elf = ELFFile(file)
            self.segments = [(it["p_vaddr"], it.data()) for it in elf.iter_segments("PT_LOAD")]
            symbols = elf.get_section_by_name(".symtab").iter_symbols()
            self.symbols: dict[str, int] = {
                it.name: it["st_value"] for it in symbols if it.name and it.name[0] != "$"
            }
            self._types: dict[int, Type] = {}
            # By their paths within their crates.
            self.variables: dict[str, tuple[int, Type]] = {}
            for unit in elf.get_dwarf_info().iter_CUs():
                self._find_variables(unit.get_top_DIE(), [])
        self._by_address = sorted((address, name) for name, address in self.symbols.items())

    def read(self, address: int, size: int) -> int:
        """What the file has there, or zero."""
        for start, data in self.segments:
            if start <= address < start + len(data):
                return int.from_bytes(data[address - start :][:size], "little")
        return 0

    def describe(self, address: int) -> str:
        start, name = self._by_address[bisect.bisect(self._by_address, (address, "~")) - 1]
        return f"{name}+{address - start:#x}"

    def _find_variables(self, scope: Any, path: list[str]) -> None:  # noqa: ANN401
        for entry in scope.iter_children():
            if entry.tag == "DW_TAG_namespace":
                self._find_variables(entry, [*path, _name(entry)])
            elif entry.tag == "DW_TAG_variable" and "DW_AT_location" in entry.attributes:
                steps = DWARFExprParser(entry.cu.structs).parse_expr(_value(entry, "location"))
                # One that is left out is in no region, so a path that touches it fails.
                if all(step.op_name in ("DW_OP_addr", "DW_OP_plus_uconst") for step in steps):
                    address = sum(step.args[0] for step in steps)
                    name = "::".join([*path[1:], _name(entry)])
                    self.variables[name] = address, self._type_of(entry)

    def _type_of(self, holder: Any) -> Type:  # noqa: ANN401
        entry = holder.get_DIE_from_attribute("DW_AT_type")
        if entry.offset not in self._types:
            self._types[entry.offset] = self._read_type(entry)
        return self._types[entry.offset]

    def _read_type(self, entry: Any) -> Type:  # noqa: ANN401
        result = Type(_name(entry), _value(entry, "byte_size", 8))
        result.is_struct = entry.tag == "DW_TAG_structure_type"
        if result.name == "bool":
            result.numbers = [0, 1]
        for child in entry.iter_children():
            if child.tag == "DW_TAG_subrange_type":
                item, count = self._type_of(entry), _value(child, "count")
                result.size, result.is_bytes = item.size * count, item.name == "u8"
                if not result.is_bytes:
                    result.members = {str(n): (n * item.size, item) for n in range(count)}
            elif child.tag == "DW_TAG_enumerator":
                result.numbers.append(_value(child, "const_value") % (1 << 8 * result.size))
            elif child.tag == "DW_TAG_member":
                result.members[_name(child)] = _offset(child), self._type_of(child)
            elif child.tag == "DW_TAG_variant_part":
                self._read_variants(child, result)
        return result

    def _read_variants(self, part: Any, enum: Type) -> None:  # noqa: ANN401
        for child in part.iter_children():
            if child.tag == "DW_TAG_member":
                enum.tag = _offset(child), self._type_of(child).size
            else:
                (member,) = child.iter_children()
                enum.variants[_name(member)] = _value(child, "discr_value"), self._type_of(member)


def _value(entry: Any, name: str, default: object = None) -> Any:  # noqa: ANN401
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return attribute.value if attribute else default


def _name(entry: Any) -> str:  # noqa: ANN401
    return str(_value(entry, "name", b"").decode())


def _offset(entry: Any) -> int:  # noqa: ANN401
    return int(_value(entry, "data_member_location"))
