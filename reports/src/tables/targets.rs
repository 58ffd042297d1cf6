//! What was tested.

use std::collections::BTreeSet;

use wafp_formats::RecordedTargetInfo;

use super::target_cell;
use crate::study::{Study, StudyRun};
use crate::typesetting::{Cell, Row, Table};

type Fact = fn(&RecordedTargetInfo) -> Option<String>;

/// The columns that come from a target's entry, with their headings.
const FACTS: [(&str, Fact); 5] = [
    ("Language", |info| info.language.clone()),
    ("Framework", |info| info.framework.clone()),
    ("Schema", |info| info.schema_version.clone()),
    ("Origin", |info| info.schema_origin.clone()),
    ("Validates", |info| info.validates_input.map(|yes| if yes { "yes" } else { "no" }.into())),
];

pub fn targets(study: &Study) -> Option<Table> {
    if !study.runs.iter().any(|run| run.target_info.is_some()) {
        return None;
    }
    let by_target = study.grid().runs.group_by(["target"]);
    // Should the runs of a target disagree, all that they say is shown.
    let said = |target: usize, fact: &dyn Fn(&StudyRun) -> Option<String>| {
        let runs = by_target.all()[target].rows();
        let values: BTreeSet<String> = runs.filter_map(|run| fact(&study.runs[run])).collect();
        Cell::new(Vec::from_iter(values).join(" / "))
    };
    let operations = |run: &StudyRun| {
        Some(run.traffic.as_ref()?.operations.len()).filter(|n| *n > 0).map(|n| n.to_string())
    };
    let row = |target: usize| -> Row {
        let facts = FACTS.map(|(_, fact)| said(target, &|run| fact(run.target_info.as_ref()?)));
        [target_cell(study.grid(), target)]
            .into_iter()
            .chain(facts)
            .chain([said(target, &operations)])
            .collect()
    };
    let headings =
        ["Target"].into_iter().chain(FACTS.map(|(heading, _)| heading)).chain(["Operations"]);
    Some(Table {
        name: "targets".into(),
        title: "Targets".into(),
        method: "The version of each service's schema, where the schema comes from, whether the service validates \
            its input from it, and how many operations it has."
            .into(),
        head: vec![headings.map(Cell::new).collect()],
        labels: 1 + FACTS.len(),
        body: vec![(0..study.grid().targets.len()).map(row).collect()],
        ..Table::default()
    })
}
