//! A suite's folder: `suite.toml`, and a file for each defect.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, TableLike, Value};
use wafp_formats::{AtPath, FileError, Name, atomic};

use crate::identity::{free_id, recognise};
use crate::{Checked, Defect};

const MANIFEST: &str = "suite.toml";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    target: Name,
}

#[derive(Debug)]
pub struct Suite {
    folder: PathBuf,
    pub target: Name,
    /// In order of file name.
    files: Vec<DefectFile>,
}

#[derive(Debug)]
struct DefectFile {
    path: PathBuf,
    text: String,
    defect: Defect,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Added {
    New(PathBuf),
    /// The suite has it already, and its file is left as it is.
    Known,
    /// It has no case to keep.
    Empty,
}

impl Suite {
    pub fn open(folder: &Path) -> Result<Self, FileError> {
        let path = folder.join(MANIFEST);
        if !path.exists() {
            return Err(FileError::new(folder, "is not a suite; `wafp regress create` makes one"));
        }
        let Manifest { format, target } = toml::from_str(&read(&path)?).at(&path)?;
        if format > FORMAT {
            return Err(FileError::new(path, format!("format {format} needs a newer wafp")));
        }
        let entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).at(folder)?;
        let mut names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
        names.retain(|name| {
            let name = name.to_string_lossy();
            name.ends_with(".toml") && !name.starts_with('.') && name != MANIFEST
        });
        names.sort();
        let files: Vec<_> = names.par_iter().map(|it| DefectFile::read(folder.join(it))).collect();
        let files: Vec<_> = files.into_iter().collect::<Result<_, _>>()?;
        let mut owners = HashMap::new();
        for DefectFile { path, defect, .. } in &files {
            for case in &defect.cases {
                if let Some(other) = owners.insert(&case.id, path) {
                    let cause = format!("the id {} is also used in {}", case.id, other.display());
                    return Err(FileError::new(path, cause));
                }
            }
        }
        Ok(Self { folder: folder.to_owned(), target, files })
    }

    /// Opens the suite of this service, or starts one.
    pub fn open_or_create(folder: &Path, target: &Name) -> Result<Self, FileError> {
        let path = folder.join(MANIFEST);
        if !path.exists() {
            fs::create_dir_all(folder).at(folder)?;
            let mut entries = fs::read_dir(folder).at(folder)?.flatten();
            if entries.any(|entry| entry.path().extension().is_some_and(|it| it == "toml")) {
                return Err(FileError::new(folder, "holds other TOML files; choose a new folder"));
            }
            let manifest = Manifest { format: FORMAT, target: target.clone() };
            atomic::write(&path, toml::to_string(&manifest).at(&path)?)?;
        }
        let suite = Self::open(folder)?;
        if suite.target.base() != target.base() {
            return Err(FileError::new(folder, format!("is the suite of {}", suite.target)));
        }
        Ok(suite)
    }

    pub fn defects(&self) -> impl Iterator<Item = &Defect> {
        self.files.iter().map(|file| &file.defect)
    }

    /// The defect with this id, and the case with it as its defect's only one.
    pub fn select(&self, id: &str) -> Vec<Defect> {
        let narrow = |defect: &Defect| {
            let cases = defect.cases.iter().filter(|case| defect.id == id || case.id == id);
            let cases: Vec<_> = cases.cloned().collect();
            (!cases.is_empty()).then(|| Defect { cases, ..defect.clone() })
        };
        self.defects().filter_map(narrow).collect()
    }

    /// Writes a file for each defect that is new, and tells what became of each.
    pub fn add_new(self, defects: &[Defect]) -> Vec<Result<Added, FileError>> {
        let known: Vec<_> = self.defects().collect();
        let mut taken: HashSet<_> = known.iter().map(|defect| defect.id.clone()).collect();
        let add = |(defect, is_known): (&Defect, bool)| {
            let case = match defect.cases.first() {
                _ if is_known => return Ok(Added::Known),
                None => return Ok(Added::Empty),
                Some(case) => case,
            };
            let id = free_id(&defect.id, |id| taken.contains(id));
            let path = self.folder.join(file_name(case.request.path(), &id));
            if path.exists() {
                return Err(FileError::new(path, "holds another defect; rename it"));
            }
            atomic::write(&path, toml::to_string_pretty(&defect.clone().with_id(&id)).at(&path)?)?;
            taken.insert(id);
            Ok(Added::New(path))
        };
        defects.iter().zip(recognise(&known, defects)).map(add).collect()
    }

    /// Makes today's conclusive answers the expected ones, given the checks of each defect in
    /// order. Comments and all else in the files stay. Tells for each file whether that worked.
    pub fn accept(&self, checked: &[Vec<Checked>]) -> Vec<Result<(), FileError>> {
        self.files.iter().zip(checked).map(|(file, cases)| file.accept(cases)).collect()
    }
}

impl DefectFile {
    fn read(path: PathBuf) -> Result<Self, FileError> {
        let text = read(&path)?;
        let mut defect: Defect = toml::from_str(&text).at(&path)?;
        for (case, number) in defect.cases.iter_mut().zip(1..) {
            if case.id.is_empty() {
                case.id = format!("{}-{number}", defect.id);
            }
            case.check().map_err(|cause| format!("case {}: {cause}", case.id)).at(&path)?;
        }
        Ok(Self { path, text, defect })
    }

    fn accept(&self, cases: &[Checked]) -> Result<(), FileError> {
        let edits: Vec<_> = cases.iter().map(edits).collect();
        if edits.iter().all(Vec::is_empty) {
            return Ok(());
        }
        if read(&self.path)? != self.text {
            return Err(FileError::new(
                &self.path,
                "it was edited during the replay; update again",
            ));
        }
        let mut document: DocumentMut = self.text.parse().at(&self.path)?;
        for (index, edits) in edits.into_iter().enumerate() {
            let case = document.get_mut("case").and_then(|cases| cases.get_mut(index));
            let case = case.and_then(Item::as_table_like_mut);
            let case = case.ok_or("each case must be a table").at(&self.path)?;
            edits.into_iter().for_each(|(key, value)| set(case, key, value));
        }
        atomic::write(&self.path, document.to_string())
    }
}

/// The keys of a case that its replay changes, each with its new value or none.
fn edits(checked: &Checked) -> Vec<(&'static str, Option<Value>)> {
    let (case, mut edits) = (checked.case, Vec::new());
    let Some(replay) = checked.replay().filter(|_| checked.is_conclusive()) else { return edits };
    if !case.accepts(replay.status()) {
        edits.push(("expect", Some(i64::from(replay.status().0).into())));
    }
    if case.setup_fails != checked.setup_fails() {
        edits.push(("setup_fails", checked.setup_fails().then(|| true.into())));
    }
    if case.doubt.is_some() && checked.reproduces() {
        edits.push(("doubt", None));
    }
    edits
}

fn set(case: &mut dyn TableLike, key: &str, value: Option<Value>) {
    match (case.get_mut(key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(mut value)) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        (None, Some(value)) => drop(case.insert(key, value.into())),
        (_, None) => drop(case.remove(key)),
    }
}

fn read(path: &Path) -> Result<String, FileError> {
    Ok(fs::read_to_string(path).at(path)?.trim_start_matches('\u{feff}').to_owned())
}

/// The words of the path help a reader to find the file. The id makes its name unique.
fn file_name(path: &str, id: &str) -> String {
    let is_word = |part: &&str| {
        (2..=20).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    let id = id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let words = path.split(['/', '-', '_']).filter(is_word).take(3);
    format!("{}.toml", words.chain([&*id]).collect::<Vec<_>>().join("-"))
}
