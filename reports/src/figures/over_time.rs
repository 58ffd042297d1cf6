//! What the runs had reached by each moment, a panel per target.

use super::axis::Axis;
use super::{Figure, arrange, colour_of, fitted, keep_a_page, short_names, widest};
use crate::drawing::{Anchor, COLUMN_WIDTH, Colour, Drawing, PAGE_WIDTH, Pen, Point};
use crate::evaluation::{Comparison, Curve, Grid};
use crate::stats::Sample;

const MOMENTS: usize = 60;
const LEGEND_ROW: f64 = 9.5;
const SWATCH: f64 = 29.0;
/// On each line.
const MARKERS: usize = 3;
/// The room around a panel.
const MARGIN_LEFT: f64 = 17.0;
const MARGIN_RIGHT: f64 = 7.0;
const MARGIN_VERTICAL: f64 = 13.0;
const AXIS_TITLE: f64 = 10.0;

/// A fuzzer, and the curves of its runs on one target.
type FuzzerCurves<'a> = (usize, Vec<&'a Curve>);

pub fn over_time(grid: &Grid, comparison: &Comparison) -> Option<Figure> {
    let (metric, all_curves) = (&comparison.metric, comparison.curves.as_ref()?);
    let cells = |target: usize| -> Vec<FuzzerCurves> {
        let cells =
            grid.cells[target][grid.rivals()].iter().map(|runs| all_curves.of(runs)).enumerate();
        cells.filter(|(_, curves)| !curves.is_empty()).collect()
    };
    let mut panels: Vec<_> =
        (0..grid.targets.len()).map(|target| (target, cells(target))).collect();
    let with_curves: usize = panels.iter().map(|(_, cells)| cells.len()).sum();
    panels.retain(|(_, cells)| !cells.is_empty());
    let curves = || panels.iter().flat_map(|(_, cells)| cells).flat_map(|(_, curves)| curves);
    let values = curves().flat_map(|curve| curve.points()).map(|point| point.value.abs());
    let largest = values.reduce(f64::max).filter(|largest| *largest > 0.0)?;
    let tick_room = if (1.0..100.0).contains(&largest) { 0.0 } else { 7.0 };

    let longest = panels.iter().map(|(target, _)| all_curves.horizons[*target]).fold(0.0, f64::max);
    // On a linear axis, changes that come this early would be one vertical line.
    let early_changes = Sample::new(curves().flat_map(|curve| curve.changes()))
        .filter(|times| times.median() < longest / 20.0);
    let logarithmic = early_changes.is_some();
    let earliest = early_changes.map_or(0.0, |times| times.quantile(0.02));
    let earliest = earliest.max(longest / 1e4).max(0.01);
    let cut = keep_a_page(&mut panels);

    let (columns, rows) = arrange(panels.len(), if panels.len() > 12 { 5 } else { 3 });
    let width = if columns == 1 { COLUMN_WIDTH } else { PAGE_WIDTH };
    let mut drawing = Drawing::new(width, 0.0);
    let drawn = |fuzzer: &usize| {
        panels.iter().any(|(_, curves)| curves.iter().any(|(own, _)| own == fuzzer))
    };
    let top = legend(&mut drawing, grid, grid.rivals().filter(drawn).collect());
    let panel_width = (width - AXIS_TITLE) / columns as f64;
    let panel_height = if rows > 2 { 92.0 } else { 132.0 };
    drawing.height = top + panel_height * rows as f64 + AXIS_TITLE;

    for (place, (target, curves)) in panels.iter().enumerate() {
        let (x, y) = (
            AXIS_TITLE + panel_width * (place % columns) as f64,
            top + panel_height * (place / columns) as f64,
        );
        let (from, to) = (
            (x + MARGIN_LEFT + tick_room, y + MARGIN_VERTICAL),
            (x + panel_width - MARGIN_RIGHT, y + panel_height - MARGIN_VERTICAL),
        );
        let heading = fitted(&grid.target_titles[*target], to.0 - from.0);
        drawing.label((from.0.midpoint(to.0), y + 6.5), Anchor::Middle, heading);
        let (horizon, intervals) = (all_curves.horizons[*target], (to.0 - from.0) / 24.0);
        let time = if logarithmic {
            Axis::logarithmic(earliest.min(horizon.max(0.1) / 10.0), horizon, intervals + 1.0)
        } else {
            Axis::linear(0.0, horizon, intervals, false)
        };
        panel(&mut drawing, curves, &time, from, to);
    }
    let seconds = if logarithmic { "Seconds (logarithmic)" } else { "Seconds" };
    drawing.label(((width + AXIS_TITLE) / 2.0, drawing.height - 5.0), Anchor::Middle, seconds);
    let title = fitted(&metric.title, drawing.height - top);
    drawing.label((4.5, top.midpoint(drawing.height - AXIS_TITLE)), Anchor::Middle, title).turn();

    let mut method = String::from(
        "A line is the median of a fuzzer's runs, and its band their middle half. A run that has \
         ended keeps its last value. Lines are set slightly apart so that none hides another.",
    );
    let rivals = grid.cells.iter().flat_map(|cells| &cells[grid.rivals()]);
    if with_curves < rivals.filter(|runs| !runs.counted.is_empty()).count() {
        method += " A fuzzer is missing where its runs do not record these times.";
    }
    let name = format!("{}_over_time", metric.file_stem());
    let title = format!("{} over time", metric.title);
    Some(Figure { name, title, method: method + &cut, drawing })
}

/// A print in grey has only the dashes and the marker. There are five of one and six of the other,
/// so the first five fuzzers differ in both, and the first thirty in at least one.
fn pen(fuzzer: usize) -> Pen {
    const DASHES: [&[f32]; 5] = [&[], &[4.0, 2.0], &[1.0, 1.5], &[5.0, 1.5, 1.0, 1.5], &[8.0, 2.0]];
    Pen { colour: colour_of(fuzzer), width: 1.0, dashes: DASHES[fuzzer % DASHES.len()] }
}

/// A dot, a triangle or a diamond, filled and hollow by turns.
fn marker(drawing: &mut Drawing, at: Point, fuzzer: usize) {
    let (radius, corners) = [(2.2, 16), (3.3, 3), (2.9, 4)][fuzzer % 3];
    drawing.polygon(at, radius, corners, colour_of(fuzzer).towards(Colour::INK, 0.2));
    if fuzzer % 2 == 1 {
        drawing.polygon(at, radius * 0.55, corners, Colour::WHITE);
    }
}

/// Returns its height.
fn legend(drawing: &mut Drawing, grid: &Grid, fuzzers: Vec<usize>) -> f64 {
    let names = short_names(&grid.fuzzer_titles);
    let entry = SWATCH + widest(fuzzers.iter().map(|f| &names[*f])) + 6.0;
    let (columns, rows) = arrange(fuzzers.len(), ((drawing.width / entry) as usize).max(1));
    let left = (drawing.width - entry * columns as f64) / 2.0 + 3.0;
    for (place, &fuzzer) in fuzzers.iter().enumerate() {
        let (x, y) =
            (left + entry * (place / rows) as f64, LEGEND_ROW * ((place % rows) as f64 + 0.6));
        drawing.line([(x, y), (x + SWATCH - 3.0, y)], pen(fuzzer));
        marker(drawing, (x + (SWATCH - 3.0) / 2.0, y), fuzzer);
        drawing.label((x + SWATCH, y), Anchor::Start, &names[fuzzer]);
    }
    LEGEND_ROW * rows as f64 + 3.0
}

fn panel(drawing: &mut Drawing, curves: &[FuzzerCurves], time: &Axis, from: Point, to: Point) {
    let quartiles = |runs: &[&Curve]| -> Vec<[f64; 3]> {
        let at = |moment: usize| {
            let time = if moment == MOMENTS {
                f64::INFINITY
            } else {
                time.value(moment as f64 / MOMENTS as f64)
            };
            let found = Sample::new(runs.iter().map(|run| run.at(time)))?;
            Some([0.25, 0.5, 0.75].map(|share| found.quantile(share)))
        };
        (0..=MOMENTS).filter_map(at).collect()
    };
    let series: Vec<_> = curves.iter().map(|(fuzzer, runs)| (*fuzzer, quartiles(runs))).collect();
    let drawn = || series.iter().flat_map(|(_, values)| values.iter().flatten().copied());
    let mut points = curves.iter().flat_map(|(_, runs)| runs).flat_map(|run| run.points());
    let is_count = points.all(|point| point.value.fract() == 0.0);
    let lowest = drawn().fold(0.0, f64::min);
    let highest = drawn().fold(if is_count { 1.0 } else { 0.0 }, f64::max);
    let found = Axis::linear(lowest, highest * 1.04, (to.1 - from.1) / 17.0, is_count);
    found.draw_left(drawing, from, to);
    time.draw_below(drawing, from, to);

    let point = |moment: usize, value: f64| {
        (
            from.0 + (to.0 - from.0) * moment as f64 / MOMENTS as f64,
            to.1 - (to.1 - from.1) * found.share(value),
        )
    };
    let stairs = |values: &[[f64; 3]], quartile: usize| {
        let mut points = vec![point(0, values[0][quartile])];
        for (before, pair) in
            values.windows(2).enumerate().filter(|(_, pair)| pair[0][quartile] != pair[1][quartile])
        {
            points.extend(pair.iter().map(|value| point(before + 1, value[quartile])));
        }
        points.push(point(MOMENTS, values[MOMENTS][quartile]));
        points
    };
    for (fuzzer, values) in &series {
        let outline = stairs(values, 0).into_iter().chain(stairs(values, 2).into_iter().rev());
        drawing.band(outline.collect(), colour_of(*fuzzer));
    }
    // Lines are set apart by about a third of one find at most, so that every value can still be
    // read off.
    let one_find = (to.1 - from.1) * found.share(lowest + 1.0);
    let apart = if is_count { (one_find / 3.0).clamp(1.0, 3.0) } else { 1.0 };
    let mut markers = Vec::new();
    for (place, (fuzzer, values)) in series.iter().enumerate() {
        let order = (place as f64 + 0.5) / series.len() as f64;
        let shifted = |(x, y): Point| (x, y + apart * (order - 0.5));
        drawing.line(stairs(values, 1).into_iter().map(shifted).collect::<Vec<_>>(), pen(*fuzzer));
        for stretch in 0..MARKERS {
            let moment = ((stretch as f64 + order) * (MOMENTS / MARKERS) as f64) as usize;
            markers.push((shifted(point(moment, values[moment][1])), *fuzzer));
        }
    }
    // Above all lines, so that none is struck through.
    markers.into_iter().for_each(|(at, fuzzer)| marker(drawing, at, fuzzer));
}
