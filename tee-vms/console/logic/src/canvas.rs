//! Rectangles and text, on anything that has pixels.

use alloc::vec::Vec;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

/// `0xRRGGBB`.
pub type Colour = u32;

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Area {
    pub left: usize,
    pub top: usize,
    pub width: usize,
    pub height: usize,
}

impl Area {
    /// The part that lies `margin` pixels inside each edge.
    pub const fn inset(self, margin: usize) -> Self {
        Self {
            left: self.left + margin,
            top: self.top + margin,
            width: self.width - 2 * margin,
            height: self.height - 2 * margin,
        }
    }
}

/// A size and weight of Noto Sans Mono.
#[derive(Clone, Copy, Debug)]
pub struct Font(FontWeight, RasterHeight);

impl Font {
    /// For labels and hints.
    pub const SMALL: Self = Self(FontWeight::Regular, RasterHeight::Size20);
    /// For the asker's text, and nothing else.
    pub const TEXT: Self = Self(FontWeight::Regular, RasterHeight::Size24);
    /// For names and buttons.
    pub const BOLD: Self = Self(FontWeight::Bold, RasterHeight::Size24);
    /// For the phrase.
    pub const LARGE: Self = Self(FontWeight::Bold, RasterHeight::Size32);

    /// The width of each character.
    pub const fn width(self) -> usize {
        get_raster_width(self.0, self.1)
    }

    /// The height of a line.
    pub const fn height(self) -> usize {
        self.1.val()
    }

    /// How much ink each pixel of `character` gets, row by row.
    pub fn glyph(self, character: char) -> Option<&'static [u8]> {
        get_raster(character, self.0, self.1).map(|raster| raster.pixels())
    }
}

/// How text looks.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Style {
    pub font: Font,
    pub ink: Colour,
    pub paper: Colour,
}

/// A screen. It is never read, since a display's memory is slow to read.
pub trait Canvas {
    /// Paints `area`.
    fn fill(&mut self, area: Area, colour: Colour);

    /// Sets a run of pixels within one row.
    fn put(&mut self, left: usize, top: usize, pixels: &[Colour]);

    /// Writes one line from the top left corner of `area`. What does not fit in it is left out.
    fn write(&mut self, area: Area, text: &str, Style { font, ink, paper }: Style) {
        let characters = text.chars().take(area.width / font.width());
        let mut pixels = Vec::with_capacity(font.width());
        for (left, character) in (area.left..).step_by(font.width()).zip(characters) {
            let rows = font.glyph(character).unwrap_or_default().chunks(font.width());
            for (top, row) in (area.top..area.top + area.height).zip(rows) {
                pixels.clear();
                pixels.extend(row.iter().map(|&amount| blend(ink, paper, amount)));
                self.put(left, top, &pixels);
            }
        }
    }

    /// Paints `area` with corners of the given radius.
    fn fill_rounded(&mut self, area: Area, radius: usize, colour: Colour) {
        for step in 0..radius {
            let rise = radius - step;
            let indent = radius - (radius * radius + radius - rise * rise).isqrt().min(radius);
            let (left, width) = (area.left + indent, area.width - 2 * indent);
            for top in [area.top + step, area.top + area.height - 1 - step] {
                self.fill(Area { left, top, width, height: 1 }, colour);
            }
        }
        self.fill(
            Area { top: area.top + radius, height: area.height - 2 * radius, ..area },
            colour,
        );
    }
}

fn blend(ink: Colour, paper: Colour, amount: u8) -> Colour {
    let channel = |shift: u32| {
        let [ink, paper] = [ink, paper].map(|colour| (colour >> shift) & 0xff);
        ((ink * u32::from(amount) + paper * u32::from(!amount)) / 0xff) << shift
    };
    if amount == 0 { paper } else { channel(16) | channel(8) | channel(0) }
}
