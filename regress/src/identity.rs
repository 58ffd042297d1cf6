//! Which defects of one build are those of another.
//!
//! An id names a line by its number, so after a commit it may belong to another defect. A lasting
//! id names the line by its text, so two equal lines of one function share it.

use std::collections::HashMap;

use crate::Defect;

/// `id` or, if another defect has that, `id-2` and so on.
pub fn free_id(id: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let spare = (2..).map(|number| format!("{id}-{number}"));
    std::iter::once(id.to_owned()).chain(spare).find(|id| !is_taken(id)).expect("endless")
}

impl Defect {
    /// Whether a defect with these ids is this one, though it may be of another build.
    pub fn is_same_as(&self, id: &str, lasting_id: &str) -> bool {
        let found = Self { id: id.into(), lasting_id: Some(lasting_id.into()), ..Self::default() };
        recognise(&[self], &[found]) == [true]
    }
}

/// Whether each found defect is a known one. No known defect stands for two.
pub fn recognise(known: &[&Defect], found: &[Defect]) -> Vec<bool> {
    let mut unmatched: HashMap<_, _> = known.iter().map(|it| (&it.id, line_text(it))).collect();
    let mut is_in_place = |defect: &Defect| {
        let agrees = |text: &Option<_>| text.zip(line_text(defect)).is_none_or(|(a, b)| a == b);
        unmatched.get(&defect.id).is_some_and(agrees) && unmatched.remove(&defect.id).is_some()
    };
    let in_place: Vec<_> = found.iter().map(&mut is_in_place).collect();

    let mut left = HashMap::<_, usize>::new();
    unmatched.into_values().flatten().for_each(|text| *left.entry(text).or_default() += 1);
    let mut has_moved = |defect: &Defect| {
        let count = line_text(defect).and_then(|text| left.get_mut(text));
        count.filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    found.iter().zip(in_place).map(|(defect, in_place)| in_place || has_moved(defect)).collect()
}

/// Where the line's text is not known, the lasting id is only the id again.
fn line_text(defect: &Defect) -> Option<&str> {
    defect.lasting_id.as_deref().filter(|lasting| *lasting != defect.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recognised(known: &[(&str, &str)], found: &[(&str, &str)]) -> Vec<bool> {
        let defect = |(id, text): &(&str, &str)| Defect {
            id: id.to_string(),
            lasting_id: Some(text.to_string()),
            ..Defect::default()
        };
        let [known, found] = [known, found].map(|all| all.iter().map(defect).collect::<Vec<_>>());
        recognise(&known.iter().collect::<Vec<_>>(), &found)
    }

    #[test]
    fn a_moved_line_is_known_and_the_line_in_its_place_is_not() {
        assert_eq!(recognised(&[("5", "x / y")], &[("5", "z[0]"), ("9", "x / y")]), [false, true]);
        assert_eq!(free_id("5", |id| ["5", "5-2"].contains(&id)), "5-3");
    }

    #[test]
    fn one_known_line_does_not_hide_an_equal_one() {
        assert_eq!(recognised(&[("5", "x / y")], &[("2", "x / y"), ("5", "x / y")]), [false, true]);
        assert_eq!(recognised(&[("5", "x / y")], &[("6", "x / y"), ("9", "x / y")]), [true, false]);
    }

    #[test]
    fn without_the_text_the_id_decides() {
        assert_eq!(recognised(&[("5", "5")], &[("5", "x / y"), ("6", "6")]), [true, false]);
    }
}
