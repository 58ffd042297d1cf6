//! NumberFormat as programs and spreadsheets write them.

/// How a column writes its numbers. The comma in `1,234` could mark thousands or decimals, so all
/// of the column's values are used to decide.
pub struct NumberFormat {
    decimal_mark: Option<char>,
    percent: bool,
}

impl NumberFormat {
    pub fn new<'a>(fields: impl Iterator<Item = &'a str> + Clone, separator: u8) -> Self {
        let reads = |field, mark| with_mark(field, mark).is_some();
        let telling = fields.clone().find(|field| reads(field, '.') != reads(field, ','));
        let usual = |mark| fields.clone().all(|field| !field.contains(mark));
        let decimal_mark = match telling {
            Some(field) => Some(if reads(field, '.') { '.' } else { ',' }),
            None if separator != b';' && usual(',') => Some('.'),
            None if separator == b';' && usual('.') => Some(','),
            None => None,
        };
        let first = fields.clone().find(|field| reads(field, '.') || reads(field, ','));
        Self { decimal_mark, percent: first.is_some_and(|field| field.ends_with('%')) }
    }

    pub fn parse(&self, field: &str) -> Result<Option<f64>, &'static str> {
        if ["", "-", "na", "nan", "n/a", "#n/a"]
            .iter()
            .any(|missing| field.eq_ignore_ascii_case(missing))
        {
            return Ok(None);
        }
        let value = match (self.decimal_mark, with_mark(field, '.'), with_mark(field, ',')) {
            (_, None, None) => return Err("is not a number"),
            (Some('.'), Some(value), _) | (Some(','), _, Some(value)) => value,
            (None, Some(value), Some(other)) if value == other => value,
            (None, ..) => {
                return Err(
                    "could have decimals or thousands; save it without thousands separators",
                );
            }
            _ => return Err("has another decimal mark than other rows"),
        };
        if field.ends_with('%') != self.percent {
            return Err("mixes percentages with plain numbers");
        }
        Ok(Some(value))
    }
}

pub fn could_be_number(field: &str) -> bool {
    with_mark(field, '.').or_else(|| with_mark(field, ',')).is_some()
}

/// The number, if `mark` starts its decimals and any other mark stands between thousands.
fn with_mark(field: &str, mark: char) -> Option<f64> {
    /// Squares of larger values, which a deviation needs, would overflow.
    const LARGEST: f64 = 1e150;
    let field = field.trim_end_matches('%').trim_end().replace('−', "-");
    let (whole, decimals) = field.split_once(mark).unwrap_or((&field, ""));
    let groups: Vec<&str> = whole.split(['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let leading = groups[0].trim_start_matches(['-', '+']);
    let is_thousand =
        |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    let well_grouped = (1..=3).contains(&leading.len())
        && !leading.starts_with('0')
        && groups[1..].iter().all(is_thousand);
    let point = if decimals.is_empty() { "" } else { "." };
    let value: f64 = format!("{}{point}{decimals}", groups.concat()).parse().ok()?;
    // Adding zero turns -0 into 0.
    ((groups.len() == 1 || well_grouped) && value.abs() <= LARGEST).then_some(value + 0.0)
}
