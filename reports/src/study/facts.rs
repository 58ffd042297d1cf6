//! The columns of `data/runs` that describe a run, but are not compared.

use super::StudyRun;
use crate::evaluation::LeftOut;
use crate::frames::Frame;

/// Those that stand before the metrics, and those after them.
pub fn frames(runs: &[StudyRun]) -> [Frame; 2] {
    let before = Frame::of(runs)
        .text("run", |run| &run.name)
        .text("fuzzer", |run| run.fuzzer.to_string())
        .text("target", |run| run.target.to_string())
        .count("iteration", |run| run.iteration)
        .text("status", |run| run.status.to_string())
        .flag("counted", |run| run.left_out.is_none());
    let after = Frame::of(runs)
        .count("lines_startup", |run| Some(run.lines()?.start_up))
        .count("lines_total", |run| Some(run.lines()?.total))
        .count("branches_startup", |run| Some(run.branches()?.start_up))
        .count("branches_total", |run| Some(run.branches()?.total))
        .count("rounds", |run| run.rounds)
        .number("fuzzer_cpu_seconds", |run| Some(run.usage.as_ref()?.fuzzer.cpu_seconds))
        .count("fuzzer_peak_memory", |run| Some(run.usage.as_ref()?.fuzzer.peak_memory))
        .number("target_cpu_seconds", |run| Some(run.usage.as_ref()?.target.as_ref()?.cpu_seconds))
        .count("target_peak_memory", |run| Some(run.usage.as_ref()?.target.as_ref()?.peak_memory))
        .number("shut_out_at", |run| Some(run.shut_out?.time))
        .number("budget_seconds", |run| run.budget.seconds)
        .count("budget_requests", |run| run.budget.requests)
        .optional_text("not_counted_because", |run| run.left_out.as_ref().map(LeftOut::reason))
        .optional_text("problems", |run| {
            (!run.problems.is_empty()).then(|| run.problems.join("; "))
        });
    [before.finish(), after.finish()]
}
