//! The figures, drawn at the size at which a two-column paper prints them.

mod axis;
mod critical_difference;
mod heat_map;
mod over_time;
mod overlap;
mod spread;

pub use critical_difference::critical_difference;
pub use heat_map::heat_map;
pub use over_time::over_time;
pub use overlap::overlap;
pub use spread::spread;

use crate::drawing::{COLUMN_WIDTH, Colour, Drawing, Label, text_width};
use crate::{latex, words};

pub struct Figure {
    /// The stem of its files.
    pub name: String,
    pub title: String,
    /// How to read it. It is printed as a note below the caption.
    pub method: String,
    pub drawing: Drawing,
}

impl Figure {
    /// A float with the caption, for a paper that has the folder `figures` beside it.
    pub fn latex(&self) -> String {
        let (name, width) = (&self.name, self.drawing.width);
        let body = format!(
            "\\includegraphics[width=\\ifdim\\linewidth<{width:.0}bp\\linewidth\\else{width:.0}bp\\fi,\
             height=.82\\textheight,keepaspectratio]{{figures/{name}.pdf}}\n\
             \\ifdefined\\Description\\Description{{{title}}}\\fi\n\
             \\caption{{{title}}}\n\\label{{fig:{name}}}\n\\smallskip{note}",
            title = latex::escape(&self.title),
            note = latex::note(&self.method),
        );
        format!(
            "% Needs \\usepackage{{graphicx}}.\n{}",
            latex::float("figure", width > COLUMN_WIDTH, &body)
        )
    }
}

/// Okabe and Ito's palette for colour-blind readers, without the yellow that is lost on white.
const PALETTE: [Colour; 7] = [
    Colour(0x0072b2),
    Colour(0xd55e00),
    Colour(0x009e73),
    Colour(0xcc79a7),
    Colour(0xe69f00),
    Colour(0x56b4e9),
    Colour(0x000000),
];

fn colour_of(fuzzer: usize) -> Colour {
    PALETTE[fuzzer % PALETTE.len()]
}

fn short_names(names: &[String]) -> Vec<String> {
    names.iter().map(|name| words::shorten(name, 28).into()).collect()
}

fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| text_width(text, Label::SIZE)).fold(0.0, f64::max)
}

/// `text`, shortened until it is no wider than `width`.
fn fitted(text: &str, width: f64) -> String {
    let mut shorter = (4..=120).rev().map(|limit| words::shorten(text, limit));
    shorter.find(|text| text_width(text, Label::SIZE) <= width).unwrap_or_default().into()
}

/// The columns and rows for so many panels, with as few places left empty as can be.
fn arrange(panels: usize, most_columns: usize) -> (usize, usize) {
    let rows = panels.div_ceil(most_columns);
    (panels.div_ceil(rows), rows)
}

/// More panels than this would not be legible on one page.
const MOST_PANELS: usize = 30;

/// Cuts a figure's panels to what fits, and gives the sentence that says so.
fn keep_a_page<T>(panels: &mut Vec<T>) -> String {
    let all = panels.len();
    panels.truncate(MOST_PANELS);
    if all > MOST_PANELS {
        format!(" The first {MOST_PANELS} of {all} targets.")
    } else {
        String::new()
    }
}
