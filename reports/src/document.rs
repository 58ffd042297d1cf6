//! Everything that a reader sees: written once as files for a paper, and once as the page.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use wafp_formats::FileError;

use crate::data::Data;
use crate::figures::Figure;
use crate::output::{Output, PAGE};
use crate::page::{self, Details};
use crate::typesetting::Table;
use crate::verdict::BaselineVerdict;
use crate::words::make_unique;
use crate::{Error, numbers, verdict};

pub struct Document {
    pub title: String,
    pub subtitle: String,
    pub findings: Vec<String>,
    pub warnings: Vec<String>,
    pub sections: Vec<Section>,
    pub verdict: Option<BaselineVerdict>,
}

pub struct Section {
    pub title: String,
    /// Those that a paper needs. The page opens with them, ahead of all sections.
    pub opening: Vec<Exhibit>,
    pub exhibits: Vec<Exhibit>,
    /// Those that the page keeps folded.
    pub more: Vec<Exhibit>,
}

pub enum Exhibit {
    Table(Table),
    Figure(Figure),
}

impl Section {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), opening: Vec::new(), exhibits: Vec::new(), more: Vec::new() }
    }

    /// Adds those of the exhibits for which there is data.
    pub fn add(&mut self, is_open: bool, exhibits: impl IntoIterator<Item = Option<Exhibit>>) {
        let list = if is_open { &mut self.exhibits } else { &mut self.more };
        list.extend(exhibits.into_iter().flatten());
    }

    pub fn open_with(&mut self, exhibits: impl IntoIterator<Item = Option<Exhibit>>) {
        self.opening.extend(exhibits.into_iter().flatten());
    }
}

/// A user's metric can be called anything, so its files could get the name of others. This adds a
/// number to each name that an earlier table or figure has.
pub fn make_names_unique<'a>(sections: impl IntoIterator<Item = &'a mut Section>) {
    let (mut tables, mut figures) = (HashSet::new(), HashSet::new());
    for Section { opening, exhibits, more, .. } in sections {
        for exhibit in opening.iter_mut().chain(exhibits).chain(more) {
            let (name, taken) = match exhibit {
                Exhibit::Table(table) => (&mut table.name, &mut tables),
                Exhibit::Figure(figure) => (&mut figure.name, &mut figures),
            };
            *name = make_unique(name, taken);
        }
    }
}

pub fn table(table: impl Into<Option<Table>>) -> Option<Exhibit> {
    table.into().map(Exhibit::Table)
}

pub fn figure(figure: Option<Figure>) -> Option<Exhibit> {
    figure.map(Exhibit::Figure)
}

/// What was written, in short.
pub struct Summary {
    /// `index.html`, which needs no other file.
    pub page: PathBuf,
    pub findings: Vec<String>,
    pub warnings: Vec<String>,
    /// If one was asked for.
    pub verdict: Option<BaselineVerdict>,
    main_table: Table,
}

impl Summary {
    /// As text for a terminal with `width` columns.
    pub fn main_table(&self, width: usize) -> String {
        self.main_table.terminal(width)
    }
}

impl Document {
    pub fn exhibits(&self) -> impl Iterator<Item = &Exhibit> {
        self.sections.iter().flat_map(|it| it.opening.iter().chain(&it.exhibits).chain(&it.more))
    }

    fn write_exhibits(&self, output: &Output) -> Result<(), FileError> {
        let exhibits: Vec<_> = self.exhibits().collect();
        exhibits.par_iter().try_for_each(|exhibit| match exhibit {
            Exhibit::Table(table) => {
                let write = |extension, bytes| {
                    output.write(&format!("tables/{}.{extension}", table.name), bytes)
                };
                let latex = table.latex();
                for (body, number) in latex.bodies.iter().zip(1..) {
                    let part = if number == 1 { String::new() } else { format!("-{number}") };
                    output.write(&format!("tables/{}-body{part}.tex", table.name), body)?;
                }
                write("tex", latex.floats.into_bytes())?;
                write("md", table.markdown().into_bytes())?;
                write("csv", table.csv())
            }
            Exhibit::Figure(figure) => {
                let write = |extension, bytes| {
                    output.write(&format!("figures/{}.{extension}", figure.name), bytes)
                };
                write("tex", figure.latex().into_bytes())?;
                write("svg", figure.drawing.svg(&figure.title).into_bytes())?;
                write("pdf", figure.drawing.pdf())
            }
        })?;
        if let Some(verdict) = &self.verdict {
            output.write(verdict::FILE, &verdict.markdown)?;
        }
        Ok(())
    }

    fn summary(self, out: &Path) -> Summary {
        let mut exhibits = self.sections.into_iter().flat_map(|section| section.opening);
        let main_table = exhibits.find_map(|exhibit| match exhibit {
            Exhibit::Table(table) => Some(table),
            Exhibit::Figure(_) => None,
        });
        Summary {
            page: out.join(PAGE),
            findings: self.findings,
            warnings: self.warnings,
            verdict: self.verdict,
            main_table: main_table.expect("the main metric has a table, whatever its values"),
        }
    }
}

/// Writes the data and the document side by side, and puts them in place of the earlier ones.
pub fn publish(
    output: Output,
    data: impl FnOnce() -> Data + Send,
    document: impl FnOnce() -> Document + Send,
    numbers: impl FnOnce(&Document) -> String + Send,
    details: &Details,
) -> Result<Summary, Error> {
    let write_document = || {
        let document = document();
        let write_numbers = || output.write(numbers::FILE, numbers(&document));
        let write_page = || output.write(PAGE, page::render(&document, details));
        // The exhibits are many small tasks, so they come last and keep every thread busy.
        let write_rest = || rayon::join(write_numbers, || document.write_exhibits(&output));
        let (page, (numbers, exhibits)) = rayon::join(write_page, write_rest);
        page.and(numbers).and(exhibits).map(|()| document)
    };
    let (data, document) = rayon::join(|| data().write(&output), write_document);
    let summary = data.and(document)?.summary(output.root());
    output.commit()?;
    Ok(summary)
}
