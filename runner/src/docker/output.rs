//! What a container prints, as the engine streams it, and the files that it leaves.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Component, Path, PathBuf};

use reqwest::{Method, Response};
use tokio_util::task::AbortOnDropHandle;
use wafp_formats::{AtPath, layout};

use super::{Container, engine};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Both of a container's streams, in order of arrival.
pub struct Output {
    answer: Response,
    /// A terminal has one stream, which comes as it is.
    has_frames: bool,
    unread: Vec<u8>,
}

/// Ends when the container does.
pub type Printing = AbortOnDropHandle<Result<(), Error>>;

impl Container {
    async fn output(&self, method: Method, question: &str) -> Result<Output, Error> {
        let path = format!("containers/{}/{question}&stdout=1&stderr=1", self.id);
        let answer = engine::stream(method, &path).await?;
        Ok(Output { answer, has_frames: !self.has_terminal(), unread: Vec::new() })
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
            while let Some(pieces) = output.read().await? {
                pieces.iter().try_for_each(|(_, bytes)| file.write_all(bytes)).at(&path)?;
            }
            Ok(())
        }));
        engine::post(&format!("containers/{}/start", self.id), None).await?;
        Ok(printing)
    }

    /// Copies the files under its folder `source` into `folder`, where they belong to our user.
    pub async fn copy_out(&self, source: &str, folder: &Path) -> Result<(), Error> {
        let path = format!("containers/{}/archive?path={source}", self.id);
        let mut answer = engine::stream(Method::GET, &path).await?;
        let mut archive = tempfile::tempfile_in(folder).at(folder)?;
        while let Some(chunk) = engine::in_time(answer.chunk()).await? {
            archive.write_all(&chunk).at(folder)?;
        }
        let destination = folder.to_owned();
        let unpacking = tokio::task::spawn_blocking(move || unpack(archive, &destination));
        Ok(unpacking.await.at(folder)?.at(folder)?)
    }
}

/// Symbolic links are left out, since they would lead to files of this machine.
fn unpack(mut archive: File, folder: &Path) -> io::Result<()> {
    let destination = |path: &Path| {
        let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
        match names.skip(1).collect::<PathBuf>() {
            path if path == Path::new(layout::STDOUT) => folder.join("own-stdout.txt"),
            path => folder.join(path),
        }
    };
    archive.rewind()?;
    for entry in tar::Archive::new(io::BufReader::new(archive)).entries()? {
        let mut entry = entry?;
        let (kind, path) = (entry.header().entry_type(), destination(&entry.path()?));
        if kind.is_dir() {
            fs::create_dir_all(path)?;
        } else if kind.is_file() {
            entry.unpack(path)?;
        } else if let Some(original) = entry.link_name()?.filter(|_| kind.is_hard_link()) {
            fs::hard_link(destination(&original), path)?;
        }
    }
    Ok(())
}

impl Output {
    /// The pieces that come next, or none at the end.
    pub async fn read(&mut self) -> Result<Option<Vec<(Stream, Vec<u8>)>>, Error> {
        let Some(chunk) = self.answer.chunk().await.map_err(engine::failure)? else {
            return Ok(None);
        };
        if !self.has_frames {
            return Ok(Some(vec![(Stream::Stdout, chunk.into())]));
        }
        self.unread.extend(chunk);
        take_frames(&mut self.unread).map(Some)
    }
}

/// Each frame has a head of 8 bytes: its stream, and in the last four its length.
fn take_frames(unread: &mut Vec<u8>) -> Result<Vec<(Stream, Vec<u8>)>, Error> {
    let (mut frames, mut rest) = (Vec::new(), &unread[..]);
    while let Some((&[stream, _, _, _, length @ ..], after_head)) = rest.split_first_chunk::<8>()
        && let Some((content, later)) =
            after_head.split_at_checked(u32::from_be_bytes(length) as usize)
    {
        let stream = match stream {
            1 => Stream::Stdout,
            2 => Stream::Stderr,
            _ => return Err(Error::Engine("it cannot read a container's log".into())),
        };
        frames.push((stream, content.to_vec()));
        rest = later;
    }
    unread.drain(..unread.len() - rest.len());
    Ok(frames)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_unpacked_however_they_are_cut() {
        let stream = b"\x01\0\0\0\0\0\0\x03ab\x03\x02\0\0\0\0\0\0\x02c\n";
        for size in 1..=stream.len() {
            let (mut unread, mut frames) = (Vec::new(), Vec::new());
            for chunk in stream.chunks(size) {
                unread.extend(chunk);
                frames.extend(take_frames(&mut unread).unwrap());
            }
            assert_eq!(
                frames,
                [(Stream::Stdout, b"ab\x03".into()), (Stream::Stderr, b"c\n".into())]
            );
        }
        assert!(take_frames(&mut b"\x03\0\0\0\0\0\0\x01!".into()).is_err());
    }
}
