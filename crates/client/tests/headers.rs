//! The module's C headers agree with `lull-abi` and with this crate, as the C compiler sees them.

use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use lull_abi::{ExitCause, Function, Kind, Name, State, Status, layout};
use lull_client::uapi;

/// C expressions, and the values that they must have.
type Facts = Vec<(String, i64)>;

macro_rules! facts {
    ($($expression:expr => $value:expr),* $(,)?) => {
        Facts::from([$(($expression.to_string(), $value as i64)),*])
    };
}

macro_rules! layout_of {
    ($c:literal, $rust:ty: $($field:ident),*) => {
        facts![
            format!("sizeof(struct {})", $c) => size_of::<$rust>(),
            $(format!("offsetof(struct {}, {})", $c, stringify!($field))
                => offset_of!($rust, $field)),*
        ]
    };
}

/// One fact for each variant numbered in `range`: `ReadLog` becomes `{prefix}_READ_LOG`.
fn variants<N, T>(prefix: &str, range: impl Iterator<Item = N>) -> Facts
where
    N: Copy + TryInto<i64, Error: std::fmt::Debug>,
    T: TryFrom<N> + std::fmt::Debug,
{
    let fact = |number: N| {
        let mut name = prefix.to_owned();
        for letter in format!("{:?}", T::try_from(number).ok()?).chars() {
            name.extend(letter.is_uppercase().then_some('_'));
            name.push(letter.to_ascii_uppercase());
        }
        Some((name, number.try_into().unwrap()))
    };
    range.filter_map(fact).collect()
}

/// The compiler's complaints about `facts`, if it has any.
fn check(facts: &[Facts]) -> Result<(), String> {
    let mut source =
        String::from("#include <stddef.h>\n#include <abi.h>\n#include <uapi/lull.h>\n");
    for (expression, value) in facts.iter().flatten() {
        source += &format!("_Static_assert(({expression}) == {value}LL, \"\");\n");
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();

    let module = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../guest-linux/module");
    let mut cc = Command::new("cc");
    let output = cc.args(["-fsyntax-only", "-I"]).arg(module).arg(file.path()).output().unwrap();
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
}

fn assert_all(facts: &[Facts]) {
    assert!(facts.iter().all(|group| !group.is_empty()));
    check(facts).unwrap_or_else(|complaints| panic!("{complaints}"));
}

#[test]
fn a_wrong_value_is_noticed() {
    assert!(check(&[facts!["LULL_DONE" => 1]]).is_err());
}

#[test]
fn constants_match_the_abi() {
    assert_all(&[
        variants::<u32, Function>("LULL_FN", 0xc600_0000..Function::Reply as u32),
        variants::<i64, Status>("LULL", -64..64),
        variants::<u32, Kind>("LULL_KIND", 0..64),
        variants::<u64, State>("LULL_STATE", 0..64),
        variants::<u64, ExitCause>("LULL_EXIT", 0..64),
        (0..4).map(|word| (format!("LULL_UID_{word}"), lull_abi::UID[word].into())).collect(),
        facts![
            "LULL_FN_UID" => Function::Uid,
            "LULL_ABI_VERSION" => lull_abi::VERSION,
            "LULL_WINDOW_SIZE" => layout::WINDOW_SIZE,
            "LULL_LOGIN_OFFSET" => lull_abi::Login::OFFSET,
            "LULL_MAX_ERRAND" => lull_abi::Errand::MAX_LENGTH,
            "LULL_REPLY_OFFSET" => layout::REPLY_OFFSET,
            "LULL_LOG_CHUNK" => lull_abi::LOG_CHUNK,
            "LULL_PAL_RESERVE" => lull_abi::pal::RESERVE,
            "LULL_MAX_TEES" => lull_abi::MAX_TEES,
            "LULL_MAX_MESSAGE" => lull_abi::MAX_MESSAGE,
            "LULL_NAME_SIZE" => size_of::<Name>(),
            "LULL_EXIT_CAUSES" => ExitCause::COUNT,
        ],
    ]);
}

#[test]
fn ioctls_match_the_client() {
    assert_all(&[
        facts![
            "LULL_IOC_CALL" => uapi::IOC_CALL as u32,
            "LULL_IOC_READ_LOG" => uapi::IOC_READ_LOG as u32,
            "LULL_IOC_COUNT_EXITS" => uapi::IOC_COUNT_EXITS as u32,
            "LULL_IOC_RESTART" => uapi::IOC_RESTART as u32,
            "LULL_IOC_RUN" => uapi::IOC_RUN as u32,
            "LULL_IOC_START_DMA" => uapi::IOC_START_DMA as u32,
            "LULL_IOC_REGISTER" => uapi::IOC_REGISTER as u32,
            "LULL_IOC_RECLAIM" => uapi::IOC_RECLAIM as u32,
            "LULL_IOC_VIEW" => uapi::IOC_VIEW as u32,
            "LULL_IOC_ATTEND" => uapi::IOC_ATTEND as u32,
            "LULL_BUFFER_ABANDONED" => uapi::BUFFER_ABANDONED,
            "LULL_BUFFER_UNCLAIMED" => uapi::BUFFER_UNCLAIMED,
            "LULL_LOG_SIZE" => uapi::LOG_SIZE,
        ],
        layout_of!("lull_call", uapi::Call: request, request_length, reply, reply_capacity,
            reply_length, generation, error, flags, wait_ms, reserved),
        layout_of!("lull_log", uapi::Log: buffer, position, capacity, length, reserved),
        layout_of!("lull_pal", uapi::Pal: image, length, limit, slots, reserved),
        layout_of!("lull_exits", uapi::Exits: count),
    ]);
}

/// Users' programs hold these numbers, each of which includes its structure's size.
#[test]
fn ioctl_numbers_never_change() {
    assert_all(&[facts![
        "LULL_IOC_CALL" => 0xc050_b940_u32,
        "LULL_IOC_DESCRIBE" => 0x8080_b941_u32,
        "LULL_IOC_LIST" => 0xc020_b942_u32,
        "LULL_IOC_READ_LOG" => 0xc030_b943_u32,
        "LULL_IOC_COUNT_EXITS" => 0x8080_b944_u32,
        "LULL_IOC_RESTART" => 0x0000_b945_u32,
        "LULL_IOC_REGISTER" => 0xc040_b948_u32,
    ]]);
}
