//! The generator: a chain of HMACs that forgets each state once it is used.

use crate::secret::{Secret, derive};
use lull_abi::BootInfo;

pub struct Generator(Secret);

impl Generator {
    /// A restart sees the same seed, hence the generation. The key keeps a weak seed's output secret.
    pub fn new(boot: &BootInfo, generation: u64) -> Self {
        Self(derive(&boot.key, "generator", &[&boot.seed, &generation.to_le_bytes()]))
    }

    /// The time tells two boots with one seed apart, as far as anything can.
    pub fn draw(&mut self, time: u64) -> Secret {
        let output = derive(&self.0, "output", &[&time.to_le_bytes()]);
        self.0 = derive(&self.0, "next", &[&time.to_le_bytes()]);
        output
    }

    pub fn fill(&mut self, time: u64, buffer: &mut [u8]) {
        let key = self.draw(time);
        for (index, block) in (0_u64..).zip(buffer.chunks_mut(32)) {
            block.copy_from_slice(&derive(&key, "block", &[&index.to_le_bytes()])[..block.len()]);
        }
    }
}
