//! The share of each fuzzer's runs that find each defect.

use std::collections::BTreeSet;

use super::{Figure, fitted, short_names, widest};
use crate::drawing::{Anchor, COLUMN_WIDTH, Colour, Drawing, PAGE_WIDTH, Pen};
use crate::evaluation::Gap;
use crate::study::{DefectHits, Study};
use crate::words::heading_lines;

const ROW: f64 = 9.0;
/// The width of the narrowest column that still fits a rotated heading of two lines.
const NARROWEST: f64 = 19.0;
const MOST_ROWS: usize = 48;
const LIGHTEST: Colour = Colour(0xdbe9f6);
const DARKEST: Colour = Colour(0x0b4a8b);

/// One defect on one target.
struct DefectRow<'a> {
    target: usize,
    hits: &'a DefectHits,
    /// How much the fuzzers' hit rates differ.
    contrast: f64,
}

pub fn heat_map(study: &Study) -> Option<Figure> {
    let grid = study.grid();
    let mut rows: Vec<_> = study
        .found_by_rivals()
        .map(|(target, hits)| DefectRow { target, hits, contrast: hits.contrast(grid) })
        .collect();
    let all = rows.len();
    rows.sort_by(|a, b| b.contrast.total_cmp(&a.contrast));
    rows.truncate(MOST_ROWS);
    rows.sort_by_key(|row| (row.target, row.hits.defect));
    let several_targets = rows.first()?.target != rows.last()?.target;

    let (fuzzers, targets) =
        (short_names(&grid.fuzzer_titles[grid.rivals()]), short_names(&grid.target_titles));
    let names: Vec<_> = rows.iter().map(|row| study.defect_name(row.hits.defect, 48)).collect();
    let indent = if several_targets {
        widest(rows.iter().map(|row| &targets[row.target])) + 7.0
    } else {
        1.0
    };
    let columns = fuzzers.len() as f64;
    let width = if indent + 120.0 + NARROWEST * columns <= COLUMN_WIDTH {
        COLUMN_WIDTH
    } else {
        PAGE_WIDTH
    };
    let step = ((width - indent - widest(&names) - 5.0) / columns)
        .clamp(NARROWEST, 70.0)
        .min((width - indent - 80.0) / columns);
    let left = width - step * columns;
    let lines =
        |name: &String| if step >= NARROWEST { heading_lines(name) } else { vec![name.clone()] };
    let headings: Vec<Vec<String>> = fuzzers.iter().map(lines).collect();
    let longest = widest(headings.iter().flatten());
    let upright = longest + 3.0 <= step;
    let top = if upright { 19.0 } else { longest + 5.0 };
    let mut drawing = Drawing::new(width, top + ROW * rows.len() as f64 + 1.0);

    for (column, lines) in headings.iter().enumerate() {
        let (x, last) = (left + step * (column as f64 + 0.5), (lines.len().max(1) - 1) as f64);
        for (line, text) in lines.iter().enumerate() {
            if upright {
                drawing.label((x, top - 5.5 - 7.5 * (last - line as f64)), Anchor::Middle, text);
            } else {
                drawing
                    .label((x + 7.0 * (line as f64 - last / 2.0), top - 3.0), Anchor::Start, text)
                    .turn();
            }
        }
    }
    if !several_targets {
        drawing
            .label((indent, top - 6.0), Anchor::Start, &targets[rows[0].target])
            .colour(Colour::GREY);
    }
    let mut gaps = BTreeSet::new();
    for (row, (DefectRow { target, hits, .. }, name)) in rows.iter().zip(&names).enumerate() {
        let y = top + ROW * row as f64;
        drawing.label((indent, y + ROW / 2.0), Anchor::Start, cut_to(name, left - indent - 3.0));
        for (column, hits) in hits.of_rivals(grid).iter().enumerate() {
            let x = left + step * column as f64;
            let (text, fill, ink) = match hits.as_ref().map(|hits| hits.found) {
                None => {
                    let gap = grid.cells[*target][column].gap();
                    gaps.insert(gap);
                    (gap.sign().into(), Colour::WHITE, Colour::GREY)
                }
                Some(found) if found.hits == 0 => ("0".into(), Colour(0xf4f4f4), Colour::GREY),
                Some(found) => {
                    let ink = if found.rate() > 0.55 { Colour::WHITE } else { Colour::INK };
                    (found.percent(), LIGHTEST.towards(DARKEST, found.rate()), ink)
                }
            };
            drawing.rectangle((x + 0.3, y + 0.3), (x + step - 0.3, y + ROW - 0.3), fill);
            drawing
                .label((x + step / 2.0, y + ROW / 2.0), Anchor::Middle, text)
                .size(6.5)
                .colour(ink);
        }
        if several_targets && (row == 0 || rows[row - 1].target != *target) {
            drawing.line([(0.0, y), (width, y)], Pen::solid(Colour::GREY, 0.4));
            drawing.label((1.0, y + ROW / 2.0), Anchor::Start, fitted(&targets[*target], indent));
        }
    }

    let mut method =
        String::from("The percentage of a fuzzer's counted runs that find the defect.");
    method += &Gap::legend(gaps);
    if all > MOST_ROWS {
        method += &format!(
            " Of {all} rows, these are the {MOST_ROWS} whose rates vary most between fuzzers."
        );
    }
    Some(Figure { name: "hit_rates".into(), title: "Hit rates".into(), method, drawing })
}

/// A title loses its end, since it starts with what matters most.
fn cut_to(text: &str, width: f64) -> String {
    let mut kept = text.to_owned();
    while widest([&kept]) > width && kept.chars().count() > 2 {
        kept.pop();
        kept.pop();
        kept.push('…');
    }
    kept
}
