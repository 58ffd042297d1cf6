//! The conditions of the study.

use crate::study::{Setting, Study};
use crate::typesetting::{Cell, Row, Table};
use crate::words::fixed;

pub fn setup(study: &Study) -> Table {
    let rows = |setting: &Setting| -> Vec<Row> {
        let item = format!("{}{}", setting.item, if setting.differs { "†" } else { "" });
        let row = |(value, runs): &(String, usize)| {
            [setting.topic, &item, value, &fixed(*runs as f64, 0)].map(Cell::new).into()
        };
        setting.values.iter().map(row).collect()
    };
    let mut method = String::from(
        "What the runs recorded, and for how many counted runs it holds. A build is a hash of the \
         files from which the images were made.",
    );
    if study.settings.iter().any(|setting| setting.differs) {
        method += " †: not the same in all runs.";
    }
    let topics = study.settings.chunk_by(|a, b| a.topic == b.topic);
    Table {
        name: "setup".into(),
        title: "Experimental setup".into(),
        method,
        head: vec![["Part", "Item", "Value", "Runs"].map(Cell::new).into()],
        labels: 3,
        body: topics.map(|settings| settings.iter().flat_map(rows).collect()).collect(),
        ..Table::default()
    }
}
