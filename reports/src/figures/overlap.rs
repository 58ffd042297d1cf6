//! An UpSet plot of the defects that each set of rivals shares.

use super::{Figure, short_names, widest};
use crate::drawing::{Anchor, COLUMN_WIDTH, Colour, Drawing, PAGE_WIDTH, Pen};
use crate::study::Study;

const ROW: f64 = 10.0;
const NARROWEST_COLUMN: f64 = 11.0;
const WIDEST_COLUMN: f64 = 30.0;
/// The room for the bars of the sets, with their numbers above them.
const TOP: f64 = 74.0;
/// The room for each fuzzer's total, as a number and a bar.
const TOTALS: f64 = 46.0;
const BAR: Colour = Colour(0x0b4a8b);

pub fn overlap(study: &Study) -> Option<Figure> {
    let (grid, overlap) = (study.grid(), &study.overlap);
    let largest = overlap.sets.first().filter(|_| grid.rivals().len() > 1)?.defects;
    let names = short_names(&grid.fuzzer_titles[grid.rivals()]);
    let left = widest(&names) + 8.0;
    let room = |width: f64| width - left - TOTALS;
    let fitting = |width: f64| (room(width) / NARROWEST_COLUMN) as usize;
    let width = if overlap.sets.len() <= fitting(COLUMN_WIDTH) { COLUMN_WIDTH } else { PAGE_WIDTH };
    let sets = &overlap.sets[..overlap.sets.len().min(fitting(width))];
    let step = (room(width) / sets.len() as f64).min(WIDEST_COLUMN);
    let right = left + step * sets.len() as f64;
    let mut drawing = Drawing::new(right + TOTALS, TOP + ROW * names.len() as f64 + 1.0);
    let middle_of = |fuzzer: usize| TOP + ROW * (fuzzer as f64 + 0.5);

    let totals: Vec<usize> = grid.rivals().map(|fuzzer| overlap.shared(fuzzer, fuzzer)).collect();
    let most = totals.iter().copied().max().unwrap_or(1);
    for (fuzzer, (name, total)) in names.iter().zip(totals).enumerate() {
        let y = middle_of(fuzzer);
        if fuzzer % 2 == 0 {
            drawing.rectangle((0.0, y - ROW / 2.0), (right, y + ROW / 2.0), Colour(0xf3f3f3));
        }
        drawing.label((left - 4.0, y), Anchor::End, name);
        let end = right + 4.0 + (TOTALS - 24.0) * total as f64 / most as f64;
        drawing.rectangle((right + 4.0, y - 2.8), (end, y + 2.8), Colour::GREY);
        drawing.label((end + 2.0, y), Anchor::Start, total).size(6.5);
    }
    drawing.label((right + 4.0, TOP - 6.0), Anchor::Start, "Total");
    drawing.label((left - 7.0, TOP / 2.0 + 4.0), Anchor::Middle, "Defects").turn();

    for (column, set) in sets.iter().enumerate() {
        let (x, half) = (left + step * (column as f64 + 0.5), (0.36 * step).min(7.0));
        let top = TOP - 2.0 - (TOP - 13.0) * set.defects as f64 / largest as f64;
        drawing.rectangle((x - half, top), (x + half, TOP - 2.0), BAR);
        drawing.label((x, top - 5.0), Anchor::Middle, set.defects).size(6.5);
        for fuzzer in grid.rivals() {
            let colour = if set.fuzzers.contains(&fuzzer) { Colour::INK } else { Colour(0xd4d4d4) };
            drawing.polygon((x, middle_of(fuzzer)), 2.7, 16, colour);
        }
        if let [first, .., last] = set.fuzzers[..] {
            drawing
                .line([(x, middle_of(first)), (x, middle_of(last))], Pen::solid(Colour::INK, 1.0));
        }
    }

    let mut method = String::from(
        "A bar counts the defects that the fuzzers marked below it find in any counted run, and \
         that no other fuzzer finds.",
    );
    if sets.len() < overlap.sets.len() {
        method += &format!(" These are the {} largest of {} sets.", sets.len(), overlap.sets.len());
    }
    method += &grid.unequal_chances();
    let title = "Defects that each set of fuzzers shares".into();
    Some(Figure { name: "defects_overlap".into(), title, method, drawing })
}
