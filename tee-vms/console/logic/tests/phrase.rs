//! The phrase's file, with the real vault's logic.

use lull_abi::{BootInfo, Name, VmId};
use lull_console::phrase::{LABEL, from_record, to_record, unwrap, wrap};
use lull_console_protocol::{MAX_PHRASE, MAX_PHRASE_FILE, Refusal};
use lull_counters::MemoryFlash;
use lull_vault::{Call, Vault};
use lull_vault_protocol::{PcrPolicy, Request, Serial};
use zerocopy::FromZeros;

fn ask_vault(request: Request) -> Vec<u8> {
    let mut boot = BootInfo::new_zeroed();
    (boot.key, boot.names[1]) = ([1; 32], Name::new("console").unwrap());
    let no_flash = Err(lull_vault_protocol::Refusal::NoCounters);
    let caller = VmId::new(1).unwrap();
    let call = Call { caller, is_first: true, time: 0, bytes: &request.encode() };
    Vault::<MemoryFlash>::new(&boot, 1, no_flash).answer(call).unwrap().to_vec()
}

fn store(phrase: &str) -> Vec<u8> {
    let (policy, data) = (PcrPolicy::ANY, &*to_record(phrase));
    wrap(&ask_vault(Request::Seal { label: LABEL, policy, replaces: None, data }))
}

fn open(file: &[u8]) -> String {
    let sealed = unwrap(file).unwrap();
    let reply = ask_vault(Request::Unseal { label: LABEL, is_guarded: false, sealed });
    from_record(&reply[size_of::<Serial>()..]).unwrap().to_string()
}

#[test]
fn a_file_hides_the_length_of_its_phrase() {
    let longest = "w".repeat(MAX_PHRASE);
    let [short, long] = ["a", &longest].map(store);
    assert!(short.len() == long.len() && long.len() <= MAX_PHRASE_FILE);
    assert_eq!([open(&short), open(&long)], ["a", &longest]);
}

#[test]
fn a_file_of_version_1_opens() {
    let digits = include_str!("fixtures/phrase-1.hex").trim();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    assert_eq!(open(&(0..digits.len()).step_by(2).map(byte).collect::<Vec<_>>()), "purple walrus");
}

#[test]
fn other_files_are_told_apart() {
    assert_eq!(unwrap(b"LULLPHR\x02"), Err(Refusal::NewerPhrase));
    assert_eq!(unwrap(b"LULLKEY\x01"), Err(Refusal::UnusablePhrase));
    assert_eq!(from_record(b"\x02a"), Err(Refusal::NewerPhrase));
}
