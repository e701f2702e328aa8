//! The registers that pass between Linux's driver and OP-TEE.

use lull_policy::optee::{admit, owns, results};

const CALL_WITH_ARG: u32 = 0x3200_0004;
const RETURN_FROM_RPC: u64 = 0x3200_0003;
const GET_SHM_CONFIG: u32 = 0xb200_0007;
const FOREIGN_INTERRUPT: u64 = 0xffff_0004;

#[test]
fn only_trusted_os_numbers_go_to_optee() {
    for function in [CALL_WITH_ARG, GET_SHM_CONFIG, 0xbf00_ff01] {
        assert!(owns(function), "{function:#x}");
    }
    for function in [0x8400_0003, 0xc600_0001, 0xb100_0000, 0x8000_0000] {
        assert!(!owns(function), "{function:#x}");
    }
}

#[test]
fn each_kind_of_call_has_its_vector_and_keeps_its_arguments() {
    for (function, vector) in [(CALL_WITH_ARG, 0), (GET_SHM_CONFIG, 4)] {
        let mut arguments = [1 << 40 | u64::from(function), 1, 2, u64::MAX, 4, 5, 6, 7];
        assert_eq!(admit(&mut arguments, 9), Some(vector));
        assert_eq!(arguments, [function.into(), 1, 2, u64::MAX, 4, 5, 6, 7]);
    }
}

#[test]
fn a_thread_resumes_only_in_its_own_generation() {
    for generation in [1, 2, 0xff_ffff, 0x100_0000, u64::MAX - 1] {
        for thread in 0..=255 {
            let [code, x1, x2, tag] =
                results(CALL_WITH_ARG, [FOREIGN_INTERRUPT, 1, 2, thread], generation);
            assert_eq!([code, x1, x2], [FOREIGN_INTERRUPT, 1, 2]);
            let mut arguments = [RETURN_FROM_RPC, 1, 2, u64::from(tag as u32), 4, 5, 6, 7];
            assert_eq!(admit(&mut arguments.clone(), generation + 1), None);
            assert_eq!(admit(&mut arguments, generation), Some(0));
            assert_eq!(arguments, [RETURN_FROM_RPC, 1, 2, thread, 4, 5, 6, 7]);
        }
    }
}

#[test]
fn results_that_are_no_rpc_are_untouched() {
    for (function, code) in
        [(CALL_WITH_ARG, 0), (CALL_WITH_ARG, 0xffff_ffff), (GET_SHM_CONFIG, FOREIGN_INTERRUPT)]
    {
        assert_eq!(results(function, [code, 1, 2, 0x1234], 9), [code, 1, 2, 0x1234]);
    }
}
