//! Takes the credentials that a run was given out of what the target said. Only the runner knows
//! their values, so no later stage could.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use regex::bytes::{NoExpand, Regex};
use wafp_formats::{AtPath, FileError, MASK, layout};

/// A shorter word, such as `Bearer`, or a number could well stand for something else.
const SHORTEST: usize = 8;

/// Masks the tokens in these header values in the target's log, its events and its answers.
pub fn mask(folder: &Path, values: &[String]) -> Result<(), FileError> {
    let words = values.iter().flat_map(|value| value.split([' ', ';', ',', '"']));
    // A cookie's name is no secret. In base64, `=` stands only at the end.
    let tokens = words.filter_map(|word| word.trim_end_matches('=').rsplit('=').next());
    let is_token = |word: &&str| word.len() >= SHORTEST && word.parse::<u32>().is_err();
    let tokens: Vec<_> = tokens.filter(is_token).map(regex::escape).collect();
    if tokens.is_empty() {
        return Ok(());
    }
    let pattern = Regex::new(&tokens.join("|")).at(folder)?;
    let events = fs::read_dir(folder.join(layout::EVENTS_DIR)).into_iter().flatten().flatten();
    let mut files: Vec<_> = events.map(|event| event.path()).collect();
    files.push(folder.join(layout::TARGET_DIR).join(layout::STDOUT));
    files.push(folder.join(layout::RECORDED_TRAFFIC));
    files.iter().filter(|it| it.exists()).try_for_each(|it| mask_file(it, &pattern).at(it))
}

fn mask_file(path: &Path, pattern: &Regex) -> io::Result<()> {
    let masked_path = path.with_extension("masked");
    let mut reader = BufReader::new(File::open(path)?);
    let mut writer = BufWriter::new(File::create(&masked_path)?);
    let mut copy = || {
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            let masked = pattern.replace_all(&line, NoExpand(MASK.as_bytes()));
            writer.write_all(&masked)?;
            line.clear();
        }
        writer.flush().and_then(|()| fs::rename(&masked_path, path))
    };
    copy().inspect_err(|_| drop(fs::remove_file(&masked_path)))
}
