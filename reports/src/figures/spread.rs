//! Box plots of one metric, a panel per target.

use super::axis::Axis;
use super::{Figure, arrange, colour_of, fitted, keep_a_page, short_names, widest};
use crate::drawing::{Anchor, COLUMN_WIDTH, Colour, Drawing, PAGE_WIDTH, Pen, Point};
use crate::evaluation::{Comparison, Gap, Grid};
use crate::metric::Unit;
use crate::stats::Sample;
use crate::words::heading_lines;

const ROW: f64 = 9.0;
const TITLE_LINE: f64 = 7.5;
const AXIS: f64 = 15.0;
const GUTTER: f64 = 14.0;
/// Fewer runs than this have no quartiles worth drawing.
const FEWEST_FOR_A_BOX: usize = 5;

pub fn spread(grid: &Grid, comparison: &Comparison) -> Option<Figure> {
    let rivals = comparison.targets.iter().map(|target| &target.samples[grid.rivals()]);
    let mut panels: Vec<_> = grid.target_titles.iter().zip(rivals).collect();
    panels.retain(|(_, samples)| samples.iter().any(Result::is_ok));
    if panels.is_empty() {
        return None;
    }
    let cut = keep_a_page(&mut panels);
    let names = short_names(&grid.fuzzer_titles[grid.rivals()]);
    let (columns, rows) = arrange(panels.len(), 6);
    let width = if columns <= 2 { COLUMN_WIDTH } else { PAGE_WIDTH };
    let margin = widest(&names) + 7.0;
    let panel_width = (width - margin + GUTTER / 3.0) / columns as f64;
    let title = |name: &String| {
        let whole = [name.clone()];
        let lines = if widest(&whole) <= panel_width - 4.0 {
            whole.into()
        } else {
            heading_lines(&whole[0])
        };
        lines.iter().map(|line| fitted(line, panel_width - 4.0)).collect::<Vec<_>>()
    };
    let titles: Vec<_> = panels.iter().map(|(name, _)| title(name)).collect();
    let above = 3.5 + TITLE_LINE * titles.iter().map(Vec::len).max().unwrap_or(1) as f64;
    let panel_height = above + ROW * names.len() as f64 + AXIS;
    let mut drawing = Drawing::new(width, panel_height * rows as f64 + 7.0);
    let metric = &comparison.metric;

    for (place, ((_, samples), title)) in panels.iter().zip(&titles).enumerate() {
        let left = margin + panel_width * (place % columns) as f64;
        let top = above + panel_height * (place / columns) as f64;
        let right = left + panel_width - GUTTER;
        for (line, text) in title.iter().rev().enumerate() {
            let y = top - 5.5 - TITLE_LINE * line as f64;
            drawing.label((left.midpoint(right), y), Anchor::Middle, text);
        }
        // Stripes lead the eye from a name to the last panel of its row.
        for row in (0..names.len()).step_by(2) {
            let y = top + ROW * row as f64;
            drawing.rectangle((left - 3.0, y), (right + 3.0, y + ROW), Colour(0xf3f3f3));
        }
        for (row, name) in names.iter().enumerate().filter(|_| place % columns == 0) {
            drawing.label((left - 6.0, top + ROW * (row as f64 + 0.5)), Anchor::End, name);
        }
        panel(&mut drawing, samples, metric.unit, (left, top), right);
    }
    drawing.label((margin.midpoint(width), drawing.height - 6.0), Anchor::Middle, &metric.title);

    let samples = || panels.iter().flat_map(|(_, samples)| *samples).flatten().map(Sample::n);
    let boxes = "A box spans the middle half of the runs, its bar is the median, and its whiskers reach the extremes.";
    let method =
        match (samples().any(|n| n >= FEWEST_FOR_A_BOX), samples().any(|n| n < FEWEST_FOR_A_BOX)) {
            (true, false) => boxes.to_owned(),
            (true, true) => {
                format!("{boxes} With fewer than {FEWEST_FOR_A_BOX} runs, each is a dot.")
            }
            (false, _) => "Each counted run is a dot.".to_owned(),
        };
    let name = format!("{}_spread", metric.file_stem());
    Some(Figure {
        name,
        title: format!("{} per run", metric.title),
        method: method + &cut,
        drawing,
    })
}

fn panel(
    drawing: &mut Drawing,
    samples: &[Result<Sample, Gap>],
    unit: Unit,
    (left, top): Point,
    right: f64,
) {
    let values = || samples.iter().flatten().flat_map(Sample::values).copied();
    let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
    let low = if unit == Unit::Count { 0.0 } else { low };
    let axis = Axis::linear(low, high, ((right - left) / 26.0).max(2.5), unit == Unit::Count);
    axis.draw_below(drawing, (left, top), (right, top + ROW * samples.len() as f64));
    let x = |value: f64| left + (right - left) * axis.share(value);

    for (fuzzer, sample) in samples.iter().enumerate() {
        let (y, colour) = (top + ROW * (fuzzer as f64 + 0.5), colour_of(fuzzer));
        match sample {
            Err(gap) => {
                drawing
                    .label((left + 2.0, y), Anchor::Start, gap.sign())
                    .size(6.0)
                    .colour(Colour::GREY);
            }
            Ok(sample) if sample.n() < FEWEST_FOR_A_BOX => {
                for equal in sample.values().chunk_by(|a, b| a == b) {
                    for (place, value) in equal.iter().enumerate() {
                        let offset = 2.0 * place as f64 - (equal.len() - 1) as f64;
                        drawing.polygon((x(*value), y + offset), 1.3, 12, colour);
                    }
                }
            }
            Ok(sample) => {
                let [least, lower, median, upper, most] =
                    [0.0, 0.25, 0.5, 0.75, 1.0].map(|q| x(sample.quantile(q)));
                let (above, below) = (y - 2.8, y + 2.8);
                drawing.line([(least, y), (most, y)], Pen::solid(colour, 0.6));
                drawing.rectangle(
                    (lower, above),
                    (upper, below),
                    colour.towards(Colour::WHITE, 0.55),
                );
                drawing.line(
                    [(median, above), (median, below)],
                    Pen::solid(colour.towards(Colour::INK, 0.4), 1.3),
                );
            }
        }
    }
}
