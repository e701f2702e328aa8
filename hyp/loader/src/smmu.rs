//! Takes the SMMU over. From then on, only the runtime's few operations are left.

use crate::error::Error;
use crate::memory::Memory;
use lull_abi::Region;
use lull_arch::dsb;
use lull_devices::DmaTables;
use lull_paging::Access;
use lull_smmu::registers::*;
use lull_smmu::{
    COMMAND_WRAP, DIRECTORY_BITS, EVENT_COUNT, FORGET_ALL, LEAF_BITS, PATIENCE, StreamEntry,
};

const OUTPUT_40_BITS: u32 = 2;
/// Enough for [`MAX_BUSES`](lull_devices::pci::MAX_BUSES).
const STREAM_BITS: u32 = 12;

/// `STRTAB_BASE_CFG`'s FMT and SPLIT.
const TWO_LEVELS: u32 = 1 << 16 | LEAF_BITS << 6;
/// `CR1`'s SH, OC and IC for inner shareable and write-back.
const CACHED: u32 = 0b11_01_01;

/// An SMMU whose registers are mapped.
#[derive(Clone, Copy)]
pub struct Smmu {
    pub place: Region,
    /// Whether all of its streams are Linux's, so that Lull need not know them.
    pub is_for_linux_alone: bool,
}

impl Smmu {
    /// Returns `None` if it cannot do what Lull needs.
    pub fn find(
        memory: &mut Memory,
        place: Region,
        is_for_linux_alone: bool,
    ) -> Result<Option<Self>, Error> {
        memory.map(place, Access::Device)?;
        Ok(Some(Self { place, is_for_linux_alone }).filter(Self::is_usable))
    }

    /// Has it abort all DMA until it is started.
    pub fn seize(&self) -> Result<(), Error> {
        self.stop_translating(GBPA::ABORT::SET)
    }

    /// Lets all DMA through again, for a machine that goes on without Lull.
    pub fn give_back(&self) {
        // If it does not answer, nothing more can be done.
        let _ = self.stop_translating(GBPA::ABORT::CLEAR);
    }

    fn stop_translating(&self, meanwhile: FieldValue<u32, GBPA::Register>) -> Result<(), Error> {
        let bypass = &self.registers().GBPA;
        wait_until(|| !bypass.is_set(GBPA::Update))?;
        dsb();
        bypass.write(GBPA::Update::SET + meanwhile);
        wait_until(|| !bypass.is_set(GBPA::Update))?;
        self.enable(CR0::SMMUEN::CLEAR)
    }

    fn is_usable(&self) -> bool {
        let smmu = self.registers();
        let (sizes, paging) = (smmu.IDR1.extract(), smmu.IDR5.extract());
        let has_table = match sizes.read(IDR1::SIDSIZE) {
            bits if !self.is_for_linux_alone => bits >= STREAM_BITS,
            bits => bits <= LEAF_BITS || smmu.IDR0.is_set(IDR0::ST_TWO_LEVELS),
        };
        smmu.IDR0.matches_all(IDR0::S2P::SET + IDR0::TTF_AARCH64::SET)
            && sizes.matches_all(IDR1::QUEUES_PRESET::CLEAR + IDR1::TABLES_PRESET::CLEAR)
            && has_table
            && sizes.read(IDR1::EVENTQS) >= EVENT_COUNT.ilog2()
            && sizes.read(IDR1::CMDQS) >= FORGET_ALL.len().ilog2()
            && paging.is_set(IDR5::GRAN4K)
            && paging.read(IDR5::OAS) >= OUTPUT_40_BITS
    }

    /// Has it translate by `tables`, which must be clean to the point of coherency.
    pub fn start(&self, tables: &DmaTables) -> Result<(), Error> {
        let (smmu, streams) =
            (self.registers(), tables.streams.size / size_of::<StreamEntry>() as u64);
        dsb();
        smmu.CR1.write(CR1::QUEUE.val(CACHED) + CR1::TABLE.val(CACHED));
        // It records unknown streams, and ignores the cores' TLB maintenance.
        smmu.CR2.write(CR2::RECINVSID::SET + CR2::PTM::SET);
        let bits = smmu.IDR1.read(IDR1::SIDSIZE);
        let (table, shape) = match tables.directory.filter(|_| bits > LEAF_BITS) {
            Some(directory) => (directory, TWO_LEVELS | bits.min(DIRECTORY_BITS)),
            None => (tables.streams, streams.ilog2().min(bits)),
        };
        set_halves(&smmu.STRTAB_BASE, table.start);
        smmu.STRTAB_BASE_CFG.set(shape);
        set_halves(&smmu.CMDQ_BASE, tables.commands.start | u64::from(FORGET_ALL.len().ilog2()));
        set_halves(&smmu.EVENTQ_BASE, tables.events.start | u64::from(EVENT_COUNT.ilog2()));
        for position in [&smmu.CMDQ_PROD, &smmu.CMDQ_CONS, &smmu.EVENTQ_PROD, &smmu.EVENTQ_CONS] {
            position.set(0);
        }
        let queues = CR0::CMDQEN::SET + CR0::EVENTQEN::SET;
        self.enable(queues)?;
        smmu.CMDQ_PROD.set(COMMAND_WRAP);
        wait_until(|| smmu.CMDQ_CONS.get() % (2 * COMMAND_WRAP) == COMMAND_WRAP)?;
        self.enable(queues + CR0::SMMUEN::SET)
    }

    fn enable(&self, parts: FieldValue<u32, CR0::Register>) -> Result<(), Error> {
        dsb();
        self.registers().CR0.write(parts);
        wait_until(|| self.registers().CR0ACK.get() == parts.value)
    }

    fn registers(&self) -> &Registers {
        // SAFETY: `find` mapped them. The SMMU is only ever pointed at the hypervisor's tables.
        unsafe { &*(self.place.start as *const Registers) }
    }
}

fn wait_until(holds: impl Fn() -> bool) -> Result<(), Error> {
    if (0..PATIENCE).any(|_| holds()) { Ok(()) } else { Err(Error::SmmuSilent) }
}

fn set_halves([low, high]: &Halves, value: u64) {
    low.set(value as u32);
    high.set((value >> 32) as u32);
}
