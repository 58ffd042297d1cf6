//! What a container prints, as the engine streams it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use reqwest::{Method, Response};
use tokio_util::task::AbortOnDropHandle;
use wafp_formats::AtPath;

use super::{Container, engine};
use crate::Error;

/// Both of a container's outputs, as one stream of bytes.
pub struct Output {
    answer: Response,
    /// A terminal's output comes as it is.
    frames: Option<Frames>,
}

/// Ends when the container does, a moment before the engine has cleared it off its network.
pub type Printing = AbortOnDropHandle<Result<(), Error>>;

impl Container {
    async fn output(&self, method: Method, question: &str) -> Result<Output, Error> {
        let path = format!("containers/{}/{question}&stdout=1&stderr=1", self.id);
        let frames = (!self.has_terminal()).then(Frames::default);
        Ok(Output { answer: engine::stream(method, &path).await?, frames })
    }

    /// Its log, each line after its time. `options` are the engine's, such as `tail=1`.
    pub async fn log(&self, options: &str) -> Result<Output, Error> {
        self.output(Method::GET, &format!("logs?timestamps=1&{options}")).await
    }

    /// Starts it, with all that it prints going into the file `path`.
    pub async fn start_into(&self, path: &Path) -> Result<Printing, Error> {
        let (path, mut file) = (path.to_owned(), File::create(path).at(path)?);
        let mut output = self.output(Method::POST, "attach?stream=1").await?;
        let printing = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut bytes = Vec::new();
            while output.read(&mut bytes).await? {
                file.write_all(&bytes).at(&path)?;
                bytes.clear();
            }
            Ok(())
        }));
        engine::post(&format!("containers/{}/start", self.id), None).await?;
        Ok(printing)
    }
}

impl Output {
    /// Adds what comes next to `bytes`, and says whether anything more could come.
    pub async fn read(&mut self, bytes: &mut Vec<u8>) -> Result<bool, Error> {
        let Some(chunk) = self.answer.chunk().await.map_err(engine::failure)? else {
            return Ok(false);
        };
        match &mut self.frames {
            Some(frames) => frames.unpack(&chunk, bytes)?,
            None => bytes.extend(chunk),
        }
        Ok(true)
    }
}

/// Each frame has a head of 8 bytes: which output it is from, and in the last four its length.
#[derive(Default)]
struct Frames {
    head: Vec<u8>,
    /// Of the current frame's content.
    left: usize,
}

impl Frames {
    /// The output on which the engine tells of its own failure.
    const ENGINE: u8 = 3;

    fn unpack(&mut self, mut chunk: &[u8], content: &mut Vec<u8>) -> Result<(), Error> {
        while !chunk.is_empty() {
            let wanted = if self.left > 0 { self.left } else { 8 - self.head.len() };
            let part;
            (part, chunk) = chunk.split_at(wanted.min(chunk.len()));
            if self.left > 0 {
                content.extend(part);
                self.left -= part.len();
                continue;
            }
            self.head.extend(part);
            match self.head[..] {
                [Self::ENGINE, ..] => {
                    return Err(Error::Engine("it cannot read a container's log".into()));
                }
                [_, _, _, _, a, b, c, d] => {
                    self.left = u32::from_be_bytes([a, b, c, d]) as usize;
                    self.head.clear();
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_unpacked_however_they_are_cut() {
        let stream = b"\x01\0\0\0\0\0\0\x03ab\x03\x02\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\x02c\n";
        for size in 1..=stream.len() {
            let (mut frames, mut content) = (Frames::default(), Vec::new());
            stream.chunks(size).for_each(|chunk| frames.unpack(chunk, &mut content).unwrap());
            assert_eq!(content, b"ab\x03c\n");
            assert!(frames.unpack(b"\x03\0\0\0\0\0\0\x01!", &mut content).is_err());
        }
    }
}
