//! Tables, statistics, figures and the page.
//!
//! [`report`] reduces folders of runs to a *study*, and [`compare`] reads a *sheet*, which is
//! somebody's table of runs. Both give polars *frames* of runs, values and samples over time. From
//! there on they share one path: an *evaluation* holds the statistics of each metric, and is
//! written as *data* and as a *document* of tables and figures.

mod compare;
mod coverage;
mod data;
mod document;
mod drawing;
mod error;
mod evaluation;
mod exhibits;
mod figures;
mod findings;
mod frames;
mod latex;
mod metric;
mod numbers;
mod output;
mod page;
mod report;
mod reproductions;
mod sheet;
mod stats;
mod study;
mod tables;
mod typesetting;
mod verdict;
mod words;

pub use compare::{CompareOptions, Compared, compare};
pub use document::Summary;
pub use error::Error;
pub use evaluation::{Average, Method, Spread};
pub use page::STYLE;
pub use report::{Options, Report, report};
pub use reproductions::{Reproduction, Reproductions};
pub use sheet::ColumnNames;
pub use verdict::BaselineVerdict;
