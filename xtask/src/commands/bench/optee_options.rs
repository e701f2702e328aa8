//! The options of OP-TEE on Lull, so that its twin in TrustZone is built with the same.

use miette::Result;

use crate::build::optee;
use crate::host::files;

/// In TrustZone, OP-TEE drives the GIC, adds itself to Linux's device tree, and has only stand-ins
/// for a hardware key and a counter.
const MACHINE_OPTIONS: [&str; 4] =
    ["CFG_GIC", "CFG_CORE_IRQ_IS_NATIVE_INTR", "CFG_EXTERNAL_DT", "CFG_INSECURE"];

/// Each option of Lull's platform folder that means something in TrustZone, as `NAME=VALUE`.
pub fn as_on_lull() -> Result<Vec<String>> {
    Ok(portable(&files::read_text(&optee::platform().join("conf.mk"))?))
}

fn portable(makefile: &str) -> Vec<String> {
    let is_portable = |(name, value): &(&str, &str)| {
        let is_lulls_own = name.starts_with("CFG_LULL_") || MACHINE_OPTIONS.contains(name);
        name.starts_with("CFG_") && !is_lulls_own && !value.contains('$')
    };
    let settings = makefile.lines().filter_map(setting).filter(is_portable);
    settings.map(|(name, value)| format!("{name}={value}")).collect()
}

/// Reads `NAME ?= VALUE` and `$(call force,NAME,VALUE[,REASON])`.
fn setting(line: &str) -> Option<(&str, &str)> {
    match line.strip_prefix("$(call force,") {
        Some(forced) => {
            let mut fields = forced.split([',', ')']);
            fields.next().zip(fields.next())
        }
        None => line.split_once(" ?= "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_machines_and_lulls_own_options_stay_behind() {
        let makefile = "# CFG_OLD ?= y\n$(call force,CFG_A,n,a reason)\n$(call force,CFG_B,8)\n\
                        $(call force,CFG_GIC,n)\nCFG_C ?= 0x80\nCFG_LULL_D ?= y\nCFG_E ?= $(F)\n";
        assert_eq!(portable(makefile), ["CFG_A=n", "CFG_B=8", "CFG_C=0x80"]);
    }

    #[test]
    fn the_options_that_shape_a_call_are_found() {
        let options = as_on_lull().unwrap();
        for option in ["CFG_CORE_DYN_SHM=n", "CFG_CORE_PREALLOC_EL0_TBLS=y"] {
            assert!(options.iter().any(|found| found == option), "{option} {options:?}");
        }
    }
}
