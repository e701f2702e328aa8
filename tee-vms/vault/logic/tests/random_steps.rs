//! Seeded runs of the model that the fuzzer uses.

mod model;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn every_answer_is_the_models(input in prop::collection::vec(any::<u8>(), 0..512)) {
        model::check(&input);
    }
}
