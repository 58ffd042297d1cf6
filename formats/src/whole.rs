//! Whole numbers in files that other programs may have saved. pandas and many JSON libraries
//! write 60 as `60.0`, and mean the same.

use std::fmt;

use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// For `#[serde(default, deserialize_with)]` on an optional whole number.
pub fn optional<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<i128>,
{
    Option::<Whole>::deserialize(deserializer)?.map(Whole::narrow).transpose()
}

/// For `#[serde(default, deserialize_with)]` on an optional list of whole numbers.
pub fn optional_list<'de, D, T>(deserializer: D) -> Result<Option<Vec<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<i128>,
{
    let list = Option::<Vec<Whole>>::deserialize(deserializer)?;
    list.map(|list| list.into_iter().map(Whole::narrow).collect()).transpose()
}

/// For `#[serde(serialize_with)]` on a quantity that is usually whole: writes 60.0 as `60`.
pub fn write_if_whole<S: Serializer>(number: &Option<f64>, out: S) -> Result<S::Ok, S::Error> {
    match *number {
        Some(number) if number as i64 as f64 == number => (number as i64).serialize(out),
        number => number.serialize(out),
    }
}

struct Whole(i128);

impl Whole {
    fn narrow<T: TryFrom<i128>, E: Error>(self) -> Result<T, E> {
        T::try_from(self.0).map_err(|_| E::custom(format_args!("{} is out of range", self.0)))
    }
}

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WholeVisitor)
    }
}

struct WholeVisitor;

impl Visitor<'_> for WholeVisitor {
    type Value = Whole;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a whole number")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Whole, E> {
        Ok(Whole(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Whole, E> {
        Ok(Whole(number.into()))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Whole, E> {
        if number as i128 as f64 == number {
            Ok(Whole(number as i128))
        } else {
            Err(E::invalid_value(Unexpected::Float(number), &self))
        }
    }
}
