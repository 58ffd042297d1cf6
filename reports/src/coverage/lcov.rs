//! `coverage/`: each fuzzer's union on each target, for genhtml and editors.

use std::collections::HashSet;

use wafp_formats::{FileError, lcov};

use super::Unions;
use crate::evaluation::Grid;
use crate::output::Output;
use crate::words::{file_stem, make_unique};

/// Writes `coverage/<target>-<fuzzer>.lcov`. What start-up covered counts as hit.
pub fn write_lcov(output: &Output, grid: &Grid, unions: &Unions) -> Result<(), FileError> {
    let mut taken = HashSet::new();
    for (target, union) in grid.targets.iter().zip(&unions.targets) {
        for &fuzzer in &union.fuzzers {
            let test_name = file_stem(&grid.fuzzers[fuzzer].to_string());
            let mut text = String::new();
            for file in &union.files {
                let lines = file.lines.hits(fuzzer).map(|((line, _), is_hit)| (line, is_hit));
                let branches = file.branches.hits(fuzzer);
                let branches = branches.map(|((line, index), is_hit)| (line, index, is_hit));
                lcov::write_record(&mut text, &test_name, &file.path, lines, branches);
            }
            let name = format!("{}-{test_name}", file_stem(&target.to_string()));
            output.write(&format!("coverage/{}.lcov", make_unique(&name, &mut taken)), text)?;
        }
    }
    Ok(())
}
