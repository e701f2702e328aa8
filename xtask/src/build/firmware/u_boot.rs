//! The two forms in which U-Boot takes commands from a file.

/// `CONFIG_ENV_SIZE` of U-Boot for QEMU.
const ENVIRONMENT_SIZE: usize = 0x4_0000;

const IMAGE_MAGIC: u32 = 0x2705_1956;
/// An image's system, architecture, type and compression: Linux, arm64, a script and none.
const SCRIPT: [u8; 4] = [5, 22, 6, 0];
const IMAGE_HEADER_SIZE: usize = 64;

/// A saved environment that holds `variables`, each `NAME=VALUE`.
pub fn environment(variables: &[&str]) -> Vec<u8> {
    let mut data = variables.join("\0").into_bytes();
    data.resize(ENVIRONMENT_SIZE - size_of::<u32>(), 0);
    [&crc32fast::hash(&data).to_le_bytes(), &data[..]].concat()
}

/// A `boot.scr` that runs `commands`.
pub fn script(commands: &str) -> Vec<u8> {
    // A list of the parts' lengths comes first, ended by a zero.
    let lengths = [commands.len() as u32, 0].map(u32::to_be_bytes);
    let data = [lengths.as_flattened(), commands.as_bytes()].concat();
    let header_with = |checksum| {
        let (time, load, entry) = (0, 0, 0);
        let size = data.len() as u32;
        let words = [IMAGE_MAGIC, checksum, time, size, load, entry, crc32fast::hash(&data)];
        let mut header = [words.map(u32::to_be_bytes).as_flattened(), &SCRIPT].concat();
        header.resize(IMAGE_HEADER_SIZE, 0);
        header
    };
    [header_with(crc32fast::hash(&header_with(0))), data].concat()
}
