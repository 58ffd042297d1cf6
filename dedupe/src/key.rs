//! The hash behind a defect's id. Users store ids, so what goes into one must never change.

use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

const DIGITS: usize = 12;

impl Key {
    pub fn of(service: &str) -> Self {
        Self(0).with(service)
    }

    pub fn with(self, part: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(part.as_ref(), self.0) >> (64 - 4 * DIGITS))
    }

    pub fn with_key(self, other: Self) -> Self {
        self.with(other.0.to_le_bytes())
    }

    pub fn with_number(self, number: Option<u64>) -> Self {
        self.with(number.unwrap_or(0).to_le_bytes())
    }
}

impl fmt::Display for Key {
    /// The letter keeps a spreadsheet from reading `123e45` as a number.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "d{:0DIGITS$x}", self.0)
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        let digits = id.trim().strip_prefix(['d', 'D']).filter(|digits| digits.len() == DIGITS);
        let key = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()).map(Self);
        key.ok_or_else(|| format!("`{id}` is not a defect's id, which is `d` and 12 hex digits"))
    }
}
