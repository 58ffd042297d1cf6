//! Time stamps. Every request and every line of a log has one.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::de::{Deserialize, Deserializer, Error};

pub fn unix_seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

/// As `str::parse`, but several times faster for the form that Docker and the relay write.
pub fn parse_timestamp(text: &[u8]) -> Option<Timestamp> {
    usual_form(text).or_else(|| str::from_utf8(text).ok()?.parse().ok())
}

/// `2024-01-02T03:04:05.123Z`, with one to nine digits after the point.
fn usual_form(text: &[u8]) -> Option<Timestamp> {
    let (head, fraction) = text.strip_suffix(b"Z")?.split_first_chunk::<20>()?;
    let separators = [head[4], head[7], head[10], head[13], head[16], head[19]];
    if separators != *b"--T::." || !(1..=9).contains(&fraction.len()) {
        return None;
    }
    let two_digits = |at: usize| Some(number(&head[at..at + 2])? as i8);
    let (year, month, day) = (number(&head[..4])? as i16, two_digits(5)?, two_digits(8)?);
    let (hour, minute, second) = (two_digits(11)?, two_digits(14)?, two_digits(17)?);
    let nanoseconds = number(fraction)? * 10_i32.pow(9 - fraction.len() as u32);
    let time = DateTime::new(year, month, day, hour, minute, second, nanoseconds).ok()?;
    Offset::UTC.to_timestamp(time).ok()
}

fn number(digits: &[u8]) -> Option<i32> {
    let append = |number, digit: &u8| Some(10 * number + char::from(*digit).to_digit(10)? as i32);
    digits.iter().try_fold(0, append)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Timestamp, D::Error> {
    let text = String::deserialize(from)?;
    usual_form(text.as_bytes()).map_or_else(|| text.parse().map_err(D::Error::custom), Ok)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn the_result_is_that_of_jiff(
            text in "[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9]:[0-6][0-9x][.][0-9]{0,10}Z"
        ) {
            prop_assert_eq!(parse_timestamp(text.as_bytes()), text.parse().ok());
        }
    }
}
