use std::fmt::Display;

/// A file of noise must not make a `metadata.json` of the same size.
const MAX_LISTED: usize = 100;
const MAX_SENTENCE_BYTES: usize = 400;

/// What could not be read in a run, and where.
#[derive(Debug, Default)]
pub struct Problems {
    listed: Vec<String>,
    unlisted: usize,
}

impl Problems {
    pub fn add(&mut self, place: impl Display, cause: impl Display) {
        if self.listed.len() == MAX_LISTED {
            self.unlisted += 1;
            return;
        }
        self.listed.push(sentence(place, cause));
    }

    /// The value, or else a problem at `place`.
    pub fn check<T>(&mut self, place: impl Display, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|cause| self.add(place, cause)).ok()
    }

    /// The problem that decides the run's status, which is listed first and only once.
    pub fn add_first(&mut self, place: impl Display, cause: impl Display) {
        let sentence = sentence(place, cause);
        self.listed.retain(|listed| *listed != sentence);
        self.listed.insert(0, sentence);
    }

    pub fn count(&self) -> usize {
        self.listed.len() + self.unlisted
    }

    pub fn into_sentences(mut self) -> Vec<String> {
        if self.unlisted > 0 {
            self.listed.push(format!("and {} more problems", self.unlisted));
        }
        self.listed
    }
}

fn sentence(place: impl Display, cause: impl Display) -> String {
    let mut sentence = format!("{place}: {cause}");
    sentence.truncate(sentence.floor_char_boundary(MAX_SENTENCE_BYTES));
    sentence
}
