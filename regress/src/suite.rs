//! A suite's folder: `suite.toml`, and a file for each defect.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, TableLike, Value};
use wafp_formats::{AtPath, FileError, Files, Name, atomic};

use crate::identity::{free_id, recognise};
use crate::{Checked, Defect, Step};

const MANIFEST: &str = "suite.toml";
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    target: Name,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    prepare: Vec<Step>,
}

#[derive(Debug)]
pub struct Suite {
    folder: PathBuf,
    format: u32,
    pub target: Name,
    /// The requests with which the target's entry prepares its data. They are for bug reports,
    /// and no replay sends them.
    pub prepare: Vec<Step>,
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
        Self::open_in(&Files::DISK, folder)
    }

    pub fn is_in(source: &Files, folder: &Path) -> bool {
        source.exists(&folder.join(MANIFEST))
    }

    /// Opens one that may lie in an archive, where it can only be read.
    pub fn open_in(source: &Files, folder: &Path) -> Result<Self, FileError> {
        let path = folder.join(MANIFEST);
        if !Self::is_in(source, folder) {
            return Err(FileError::new(folder, "is not a suite; `wafp regress create` makes one"));
        }
        let Manifest { format, target, prepare } =
            toml::from_str(&source.read_text(&path)?).at(&path)?;
        if format > FORMAT {
            return Err(FileError::new(path, format!("format {format} needs a newer wafp")));
        }
        for step in &prepare {
            step.check().at(&path)?;
        }
        let mut names =
            Vec::from_iter(source.list(folder).at(folder)?.into_iter().map(|it| it.name));
        names.retain(|name| {
            let name = name.to_string_lossy();
            name.ends_with(".toml") && !name.starts_with('.') && name != MANIFEST
        });
        let files: Vec<_> =
            names.par_iter().map(|it| DefectFile::read(source, folder.join(it))).collect();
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
        Ok(Self { folder: folder.to_owned(), format, target, prepare, files })
    }

    /// Opens the suite of this service, or starts one.
    pub fn open_or_create(
        folder: &Path,
        target: &Name,
        prepare: Vec<Step>,
    ) -> Result<Self, FileError> {
        let path = folder.join(MANIFEST);
        if !path.exists() {
            fs::create_dir_all(folder).at(folder)?;
            let mut entries = fs::read_dir(folder).at(folder)?.flatten();
            if entries.any(|entry| entry.path().extension().is_some_and(|it| it == "toml")) {
                return Err(FileError::new(folder, "holds other TOML files; choose a new folder"));
            }
            let manifest = Manifest { format: FORMAT, target: target.clone(), prepare };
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
    pub fn add_new(self, defects: &[Defect]) -> Result<Vec<Result<Added, FileError>>, FileError> {
        self.upgrade_manifest()?;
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
        Ok(defects.iter().zip(recognise(&known, defects)).map(add).collect())
    }

    /// Writes the defect's file, in place of any that has its id. It need not have a case.
    pub fn put(&self, defect: &Defect) -> Result<(), FileError> {
        self.upgrade_manifest()?;
        let own = self.files.iter().find(|file| file.defect.id == defect.id);
        let route = defect.cases.first().map_or("", |case| case.request.path());
        let new_path = || self.folder.join(file_name(route, &defect.id));
        let path = own.map_or_else(new_path, |file| file.path.clone());
        atomic::write(&path, toml::to_string_pretty(defect).at(&path)?)
    }

    /// What this release writes would be a mistake to an earlier one, which should say why.
    fn upgrade_manifest(&self) -> Result<(), FileError> {
        if self.format == FORMAT {
            return Ok(());
        }
        let path = self.folder.join(MANIFEST);
        let mut document: DocumentMut = Files::DISK.read_text(&path)?.parse().at(&path)?;
        set(document.as_table_mut(), "format", Some(i64::from(FORMAT).into()));
        atomic::write(&path, document.to_string())
    }

    /// Makes today's conclusive answers the expected ones, given the checks of each defect in
    /// order. Comments and all else in the files stay. Tells for each file whether that worked.
    pub fn accept(
        &self,
        checked: &[Vec<Checked>],
    ) -> Result<Vec<Result<(), FileError>>, FileError> {
        self.upgrade_manifest()?;
        Ok(self.files.iter().zip(checked).map(|(file, cases)| file.accept(cases)).collect())
    }
}

impl DefectFile {
    fn read(source: &Files, path: PathBuf) -> Result<Self, FileError> {
        let text = source.read_text(&path)?;
        let mut defect: Defect = toml::from_str(&text).at(&path)?;
        for (case, number) in defect.cases.iter_mut().zip(1..) {
            if case.id.is_empty() {
                case.id = format!("{}-{number}", defect.id);
            }
            case.upgrade();
            case.check().map_err(|cause| format!("case {}: {cause}", case.id)).at(&path)?;
        }
        Ok(Self { path, text, defect })
    }

    fn accept(&self, cases: &[Checked]) -> Result<(), FileError> {
        let edits: Vec<_> = cases.iter().map(edits).collect();
        if edits.iter().all(Vec::is_empty) {
            return Ok(());
        }
        if Files::DISK.read_text(&self.path)? != self.text {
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
    if let Some(has_crashed) = checked.unexpected_crash() {
        edits.push(("expect_crash", Some(has_crashed.into())));
    }
    if !case.reproduced && checked.reproduces() {
        edits.extend([("reproduced", Some(true.into())), ("doubt", None)]);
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

/// The words of the path help a reader to find the file. The id makes its name unique.
fn file_name(path: &str, id: &str) -> String {
    let is_word = |part: &&str| {
        (2..=20).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    let id = id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let words = path.split(['/', '-', '_']).filter(is_word).take(3);
    format!("{}.toml", words.chain([&*id]).collect::<Vec<_>>().join("-"))
}
