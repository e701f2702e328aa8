//! The table of hypercalls says what the manual does.

use lull_abi::Function;
use lull_policy::calls::Caller::{self, *};

const PAGE: &str = include_str!("../../../docs/reference/abi.md");
const ALL: [Caller; 6] = [Linux, Tee, Watcher, Borrower, Optee, IsolatedLinux];

fn meaning(words: &str) -> &'static [Caller] {
    match words {
        "any" => &ALL,
        "Linux" => &[Linux],
        "isolated Linux" => &[IsolatedLinux],
        "any TEE" => &ALL[1..],
        "native TEE" => &[Tee, Watcher, Borrower],
        "native TEE but a watcher" => &[Tee, Borrower],
        "borrower" => &[Borrower],
        other => panic!("who is `{other}`?"),
    }
}

#[test]
fn each_function_is_for_the_callers_that_the_manual_names() {
    let numbers = (0xc600_0000..0xc600_0200).chain([Function::Uid as u32]);
    for function in numbers.flat_map(Function::try_from) {
        let start = format!("| `{function:?}` | `{:#x}` |", function as u32);
        let row = PAGE.lines().find_map(|line| line.strip_prefix(&start)).unwrap();
        let named = row.split('|').next().unwrap().split(',').flat_map(|it| meaning(it.trim()));
        let named: Vec<_> = named.collect();
        for caller in ALL {
            let permitted = caller.permitted(function as u32).is_some();
            assert_eq!(permitted, named.contains(&&caller), "{function:?} from {caller:?}");
        }
    }
}
