//! The names in an archive, as a tree of folders.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use super::{Child, Kind, past_limit};

const MAX_NAME_BYTES: usize = 4096;
const MAX_DEPTH: usize = 64;
const MAX_ENTRIES: usize = 20_000_000;
/// An archive of a few megabytes could otherwise keep us busy for days.
pub const MAX_FILE_BYTES: u64 = 64 << 30;

/// `T` says where a file's bytes are.
pub struct Index<T> {
    /// The archive's own path.
    root: PathBuf,
    /// By path from the root, which is the empty one. A folder's entries are by name.
    folders: BTreeMap<Box<str>, Folder<T>>,
    entries: usize,
}

type Folder<T> = BTreeMap<Box<str>, Entry<T>>;

#[derive(Clone)]
pub enum Entry<T> {
    File(T),
    Folder,
    Link,
    /// A file that cannot be opened, and why.
    Closed(&'static str),
}

impl<T> Index<T> {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), folders: [("".into(), Folder::new())].into(), entries: 0 }
    }

    /// Adds an entry of `size` bytes, and the folders above it. Of two files with one name the
    /// later one stays, as it does when they are unpacked.
    pub fn add(&mut self, name: &[u8], size: u64, entry: Entry<T>) -> io::Result<()> {
        let name = cleaned(name)?;
        if size > MAX_FILE_BYTES {
            return Err(past_limit(&format!("{name:?}"), MAX_FILE_BYTES));
        }
        self.insert(&name, entry);
        if self.entries > MAX_ENTRIES {
            return Err(io::Error::other(format!("it has more than {MAX_ENTRIES} entries")));
        }
        Ok(())
    }

    /// `path` is from the root, with single slashes.
    pub fn insert(&mut self, path: &str, entry: Entry<T>) {
        if path.is_empty() || self.folders.contains_key(path) {
            return;
        }
        if matches!(entry, Entry::Folder) {
            self.folders.insert(path.into(), Folder::new());
        }
        let (parent, name) = split(path);
        self.insert(parent, Entry::Folder);
        self.folders.get_mut(parent).expect("just made").insert(name.into(), entry);
        self.entries += 1;
    }

    /// The entry that a name in the archive stands for.
    pub fn named(&self, name: &[u8]) -> Option<&Entry<T>> {
        self.entry(&cleaned(name).ok()?).ok()
    }

    pub fn kind(&self, path: &Path) -> io::Result<Kind> {
        let inner = self.inner(path)?;
        if inner.is_empty() { Ok(Kind::Folder) } else { self.entry(&inner).map(Entry::kind) }
    }

    pub fn list(&self, folder: &Path) -> io::Result<Vec<Child>> {
        let Some(entries) = self.folders.get(&*self.inner(folder)?) else {
            return Err(self.file(folder).err().unwrap_or(ErrorKind::NotADirectory.into()));
        };
        let child =
            |(name, entry): (&str, &Entry<T>)| Child { name: name.into(), kind: entry.kind() };
        Ok(entries.iter().map(|(name, entry)| child((name, entry))).collect())
    }

    pub fn file(&self, path: &Path) -> io::Result<&T> {
        match self.entry(&self.inner(path)?)? {
            Entry::File(file) => Ok(file),
            Entry::Folder => Err(ErrorKind::IsADirectory.into()),
            Entry::Link => Err(io::Error::other("a link in an archive is not followed")),
            Entry::Closed(cause) => Err(io::Error::other(*cause)),
        }
    }

    /// The files at any depth below `folder`.
    pub fn files_below(&self, folder: &Path) -> Vec<&T> {
        let Ok(inner) = self.inner(folder) else { return Vec::new() };
        let prefix = if inner.is_empty() { String::new() } else { format!("{inner}/") };
        let deeper = self.folders.range(Box::from(prefix.as_str())..);
        let deeper = deeper.take_while(|(path, _)| path.starts_with(&prefix)).map(|(_, it)| it);
        let own = self.folders.get(&*inner).filter(|_| !inner.is_empty());
        let entries = own.into_iter().chain(deeper).flat_map(Folder::values);
        entries
            .filter_map(|it| if let Entry::File(file) = it { Some(file) } else { None })
            .collect()
    }

    fn entry(&self, inner: &str) -> io::Result<&Entry<T>> {
        let (parent, name) = split(inner);
        let entry = self.folders.get(parent).and_then(|folder| folder.get(name));
        entry.ok_or(ErrorKind::NotFound.into())
    }

    fn inner<'a>(&self, path: &'a Path) -> io::Result<Cow<'a, str>> {
        let inner = path.strip_prefix(&self.root).ok().and_then(Path::to_str);
        let inner = inner.ok_or(ErrorKind::NotFound)?;
        Ok(if MAIN_SEPARATOR == '/' { inner.into() } else { inner.replace('\\', "/").into() })
    }
}

impl<T> Entry<T> {
    fn kind(&self) -> Kind {
        match self {
            Self::File(_) | Self::Closed(_) => Kind::File,
            Self::Folder => Kind::Folder,
            Self::Link => Kind::Link,
        }
    }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// A name as a path that stays below the root. `wafp-post` names its output after these paths.
fn cleaned(name: &[u8]) -> io::Result<String> {
    let text = String::from_utf8_lossy(&name[..name.len().min(MAX_NAME_BYTES)]);
    // Some Windows programs write backslashes.
    let parts = text.split(['/', '\\']).filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<&str> = parts.collect();
    let fault = if name.len() > MAX_NAME_BYTES || parts.len() > MAX_DEPTH {
        "is too long"
    } else if parts.contains(&"..") {
        "leads out of the archive"
    } else {
        return Ok(parts.join("/"));
    };
    let shown = &text[..text.floor_char_boundary(200)];
    Err(io::Error::other(format!("the name of the entry {shown:?} {fault}")))
}
