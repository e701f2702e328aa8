//! What a prompt looks like. Each part keeps to an area of its own, so none can cover another.

use crate::canvas::{Area, Canvas, Colour, Font, Style};
use alloc::format;
use lull_console_protocol::{Asker, MAX_PHRASE, MAX_SECRET, text};

/// The whole screen.
pub const SCREEN: Area = Area { left: 0, top: 0, width: 800, height: 600 };
/// Where the user's phrase is.
pub const BANNER: Area = Area { height: 92, ..SCREEN };
/// Where the asker's text is.
pub const CARD: Area = band(176, 312);
/// Where the asker is named.
pub const ASKER: Area = band(108, 56);
/// Where the buttons or the field are.
pub const CONTROLS: Area = band(504, 44);
/// Where the keys are explained.
pub const HINT: Area = Area { width: 620, ..band(564, 20) };

const CLOCK: Area = Area { left: 672, width: 81, ..HINT };

const BACKGROUND: Colour = 0x16_1b26;
const GREEN: Colour = 0x0f_6b4b;
const RED: Colour = 0xa3_2020;
const BLUE: Colour = 0x2f_6fed;
const AMBER: Colour = 0xff_c247;
const SLATE: Colour = 0x2c_3547;
const GREY: Colour = 0xa9_b3c6;
const WHITE: Colour = 0xff_ffff;

const RADIUS: usize = 8;
const PADDING: usize = 11;
const DOT_PITCH: usize = 10;

const _: () = assert!(text::COLUMNS * Font::TEXT.width() <= CARD.inset(PADDING).width);
const _: () = assert!(text::LINES * Font::TEXT.height() <= CARD.inset(PADDING).height);
const _: () = assert!((MAX_SECRET + 1) * DOT_PITCH <= CONTROLS.inset(PADDING).width);
const _: () = assert!(MAX_PHRASE * Font::LARGE.width() <= CARD.width - 64);

const fn band(top: usize, height: usize) -> Area {
    Area { left: 48, top, width: 704, height }
}

/// A line of `area`, `down` pixels from its top.
const fn below(area: Area, down: usize) -> Area {
    Area { top: area.top + down, height: area.height - down, ..area }
}

const fn style(font: Font, ink: Colour, paper: Colour) -> Style {
    Style { font, ink, paper }
}

/// What the user can act on.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Controls<'a> {
    /// Cancel and Approve, with the focus on the second if this is true.
    Buttons(bool),
    /// A field with so many dots.
    Masked(usize),
    /// A field that shows what is typed.
    Plain(&'a str),
}

/// Draws all that stays the same during a prompt.
pub fn draw_frame(canvas: &mut impl Canvas, phrase: Option<&str>, asker: Asker, lines: &[&str]) {
    // Linux can stop this at any point, so the phrase comes last: never beside Linux's picture, or half a text.
    canvas.fill(SCREEN, BACKGROUND);
    draw_asker(canvas, asker);
    canvas.fill_rounded(CARD, RADIUS, WHITE);
    for (line, down) in lines.iter().take(text::LINES).zip((0..).step_by(Font::TEXT.height())) {
        canvas.write(below(CARD.inset(PADDING), down), line, style(Font::TEXT, BACKGROUND, WHITE));
    }
    draw_banner(canvas, phrase);
}

/// Draws what takes the place of a prompt that the user has not ended.
pub fn draw_ending(canvas: &mut impl Canvas) {
    canvas.fill(SCREEN, BACKGROUND);
    canvas.fill(BANNER, RED);
    let area = Area { top: 30, height: Font::LARGE.height(), ..CARD };
    canvas.write(area, "The prompt has ended. Stop typing.", style(Font::LARGE, WHITE, RED));
    let text = "Linux gets the keyboard back once no key has been pressed";
    canvas.write(CARD, text, style(Font::TEXT, WHITE, BACKGROUND));
    let text = format!("for {} seconds.", crate::QUIET.as_secs());
    canvas.write(below(CARD, Font::TEXT.height()), &text, style(Font::TEXT, WHITE, BACKGROUND));
    draw_hint(canvas, "Esc: back to Linux now", false);
}

/// Whether a screen whose last pixel is `colour` may show a prompt, or its ending.
///
/// That pixel is drawn before any text and erased after all of it.
pub fn is_in_use(colour: Colour) -> bool {
    colour == BACKGROUND
}

/// Erases the screen, from the phrase down.
pub fn scrub(canvas: &mut impl Canvas) {
    canvas.fill(SCREEN, 0);
}

fn draw_banner(canvas: &mut impl Canvas, phrase: Option<&str>) {
    let (paper, label, words) = match phrase {
        Some(phrase) => (GREEN, "Trusted prompt. Go on only if this is your phrase:", phrase),
        None => (
            RED,
            "Linux could imitate this screen. Run: lullctl console enrol",
            "No phrase is enrolled",
        ),
    };
    canvas.fill(BANNER, paper);
    draw_padlock(canvas, CARD.left, 22, paper);
    let area = Area { left: CARD.left + 64, top: 16, width: CARD.width - 64, height: 64 };
    canvas.write(area, label, style(Font::SMALL, WHITE, paper));
    canvas.write(below(area, 26), words, style(Font::LARGE, WHITE, paper));
}

fn draw_padlock(canvas: &mut impl Canvas, left: usize, top: usize, paper: Colour) {
    let shackle = Area { left: left + 6, top, width: 28, height: 40 };
    canvas.fill_rounded(shackle, 14, WHITE);
    canvas.fill_rounded(shackle.inset(5), 9, paper);
    canvas.fill_rounded(Area { left, top: top + 20, width: 40, height: 28 }, 4, WHITE);
    canvas.fill_rounded(Area { left: left + 17, top: top + 27, width: 6, height: 14 }, 3, paper);
}

fn draw_asker(canvas: &mut impl Canvas, asker: Asker) {
    let digest;
    let (label, name, ink) = match asker {
        Asker::Tee(name) => ("Asked by the TEE", name, WHITE),
        Asker::Linux => ("Asked by any program in", "Linux", AMBER),
        Asker::Pal(measurement) => {
            digest = text::hex(&measurement);
            ("Asked by a PAL, which any program can load. Its SHA-256 is", &*digest, AMBER)
        }
    };
    canvas.write(ASKER, label, style(Font::SMALL, GREY, BACKGROUND));
    canvas.write(below(ASKER, 26), name, style(Font::BOLD, ink, BACKGROUND));
}

/// Draws the buttons or the field.
pub fn draw_controls(canvas: &mut impl Canvas, controls: Controls) {
    let inside = CONTROLS.inset(PADDING - 1);
    let used = match controls {
        Controls::Buttons(approves) => {
            draw_button(canvas, 2, "Cancel", !approves);
            return draw_button(canvas, 1, "Approve", approves);
        }
        Controls::Masked(count) => {
            draw_field(canvas);
            let count = count.min(MAX_SECRET);
            for left in (inside.left..).step_by(DOT_PITCH).take(count) {
                canvas.fill_rounded(
                    Area { left, top: inside.top + 8, width: 8, height: 8 },
                    4,
                    WHITE,
                );
            }
            count * DOT_PITCH
        }
        Controls::Plain(text) => {
            draw_field(canvas);
            canvas.write(inside, text, style(Font::BOLD, WHITE, SLATE));
            text.len().min(MAX_PHRASE) * Font::BOLD.width()
        }
    };
    canvas.fill(Area { left: inside.left + used + 1, width: 2, ..inside }, GREY);
}

fn draw_field(canvas: &mut impl Canvas) {
    canvas.fill_rounded(CONTROLS, RADIUS, BLUE);
    canvas.fill_rounded(CONTROLS.inset(2), RADIUS - 2, SLATE);
}

/// `place` counts from the right.
fn draw_button(canvas: &mut impl Canvas, place: usize, label: &str, has_focus: bool) {
    const WIDTH: usize = 160;
    const GAP: usize = 16;
    let left = CONTROLS.left + CONTROLS.width + GAP - place * (WIDTH + GAP);
    let button = Area { left, width: WIDTH, ..CONTROLS };
    let (edge, ink, paper) = if has_focus { (WHITE, WHITE, BLUE) } else { (SLATE, GREY, SLATE) };
    canvas.fill_rounded(button, RADIUS, edge);
    canvas.fill_rounded(button.inset(2), RADIUS - 2, paper);
    let width = label.len() * Font::BOLD.width();
    let area = Area { left: left + (WIDTH - width) / 2, width, ..button.inset(PADDING - 1) };
    canvas.write(area, label, style(Font::BOLD, ink, paper));
}

/// Draws the line under the controls.
pub fn draw_hint(canvas: &mut impl Canvas, hint: &str, is_warning: bool) {
    canvas.fill(HINT, BACKGROUND);
    canvas.write(HINT, hint, style(Font::SMALL, if is_warning { AMBER } else { GREY }, BACKGROUND));
}

/// Draws the time that is left.
pub fn draw_clock(canvas: &mut impl Canvas, seconds: u64) {
    let ink = if seconds <= 10 { AMBER } else { GREY };
    canvas.write(CLOCK, &format!("{seconds:>7} s"), style(Font::SMALL, ink, BACKGROUND));
}
