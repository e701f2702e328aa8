//! What is drawn where.

mod common;

use common::{Desk, PROMPT};
use lull_console::canvas::{Area, Colour, Font};
use lull_console::screen::{self, BANNER, CARD, SCREEN};
use lull_console::{Dialog, Prompt};
use lull_console_protocol::{Asker, text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeSet;

fn picture(prompt: Prompt) -> Vec<Colour> {
    let mut desk = Desk::typing(&[]);
    Dialog::show(&prompt, &mut desk).unwrap();
    desk.pixels
}

fn outside(area: Area, mut pixels: Vec<Colour>) -> Vec<Colour> {
    let rows = pixels.chunks_mut(SCREEN.width).skip(area.top).take(area.height);
    rows.for_each(|row| row[area.left..][..area.width].fill(0));
    pixels
}

#[test]
fn each_printable_character_has_a_glyph_of_its_own() {
    let printable: Vec<char> = ('\0'..='\u{2fff}').filter(|&it| text::is_printable(it)).collect();
    let glyphs: BTreeSet<_> = printable.iter().map(|&it| Font::TEXT.glyph(it).unwrap()).collect();
    assert_eq!(glyphs.len(), printable.len());
}

#[test]
fn a_prompt_covers_all_of_linuxs_picture_and_scrubbing_all_of_its_own() {
    let mut desk = Desk { pixels: picture(PROMPT), ..Desk::typing(&[]) };
    assert!(desk.pixels.iter().all(|&pixel| pixel <= 0xff_ffff));
    screen::scrub(&mut desk);
    assert!(desk.pixels.iter().all(|&pixel| pixel == 0));
}

#[test]
fn the_phrase_and_each_kind_of_asker_show() {
    let askers = [Asker::Linux, Asker::Tee("a"), Asker::Tee("b"), Asker::Pal([0; 32])];
    let last_differs = Asker::Pal(std::array::from_fn(|index| (index / 31) as u8));
    let askers = askers.into_iter().chain([last_differs]);
    let pictures: BTreeSet<_> = askers.map(|asker| picture(Prompt { asker, ..PROMPT })).collect();
    assert_eq!(pictures.len(), 5);

    let [one, other] = [PROMPT.phrase, None].map(|phrase| picture(Prompt { phrase, ..PROMPT }));
    assert!(one != other && outside(BANNER, one) == outside(BANNER, other));
}

#[test]
fn a_masked_entry_shows_only_its_length() {
    let [first, second, longer] = [&[30, 31][..], &[2, 3], &[30, 31, 32]].map(|keys| {
        const ESCAPE: i16 = 1;
        let mut desk = Desk::typing(&[keys, &[ESCAPE]].concat());
        desk.ask(PROMPT).unwrap_err();
        desk.pixels
    });
    assert!(first == second && first != longer);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_reaches_outside_its_card(text in "([!-~Àÿ]{55,62}[ \n]?){9,11}") {
        prop_assume!(text::lines(&text).is_ok());
        let [plain, full] = [PROMPT.text, &text].map(|text| picture(Prompt { text, ..PROMPT }));
        prop_assert!(plain != full && outside(CARD, plain) == outside(CARD, full));
    }
}
