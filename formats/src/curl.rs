//! A request as a curl command for a POSIX shell.

use std::fmt::Write;

use crate::Request;

/// Where a printed command sends its request. A target's real address is gone with its run.
pub const EXAMPLE_URL: &str = "http://127.0.0.1:8080";
/// Above this size some versions of curl add `Expect: 100-continue`.
const EXPECT_THRESHOLD: usize = 1024;

impl Request {
    /// A command that sends this request to `base_url`, and is safe to paste whatever the request
    /// holds. It is printable ASCII, but for a newline that ends a target or a header.
    ///
    /// What curl cannot send (NUL outside the body, a header named `@…`) is told in a comment.
    pub fn curl(&self, base_url: &str) -> String {
        self.curl_with(&[], base_url)
    }

    /// Like [`Request::curl`], with further flags for curl.
    pub fn curl_with(&self, flags: &[&str], base_url: &str) -> String {
        let body = self.body_bytes();
        let mut command = Command::default();
        if !is_printable(&body) {
            command.text = format!("printf {} | ", printf_format(&body));
        }
        command.text.push_str("curl");
        flags.iter().for_each(|flag| command.flag(flag));
        match (self.method.as_str(), body.is_empty()) {
            ("GET", true) => {}
            // With `-X HEAD` curl waits for a body that never comes.
            ("HEAD", true) => command.flag("--head"),
            (method, _) => command.option("-X", method),
        }
        command.address(base_url, &self.target);
        command.headers(self, body.len());
        if !is_printable(&body) {
            command.flag("--data-binary @-");
        } else if !body.is_empty() {
            command.option("--data-raw", &body);
        }
        if self.truncated {
            command.remark("this request was cut when it was recorded");
        }
        command.finish()
    }
}

#[derive(Default)]
struct Command {
    text: String,
    remarks: Vec<&'static str>,
}

impl Command {
    fn address(&mut self, base_url: &str, target: &str) {
        let base_url = base_url.trim_end_matches('/');
        // Anything else curl would rewrite, refuse, or take for a part of the host's name.
        let fits_in_url = target.starts_with('/')
            && target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#');
        let url = if fits_in_url { format!("{base_url}{target}") } else { format!("{base_url}/") };
        if url.contains(['[', ']', '{', '}']) {
            self.flag("--globoff");
        }
        if url.contains("/.") {
            self.flag("--path-as-is");
        }
        self.option(if url.starts_with("http") { "" } else { "--url" }, &url);
        if !fits_in_url {
            let after_scheme = base_url.split_once("://").map_or(base_url, |(_, rest)| rest);
            let prefix = after_scheme.find('/').map_or("", |start| &after_scheme[start..]);
            self.option("--request-target", format!("{prefix}{target}"));
        }
    }

    fn headers(&mut self, request: &Request, body_length: usize) {
        for (name, value) in request.portable_headers() {
            if name.is_empty() || name.starts_with('@') {
                // `-H @name` would read a file of that name.
                self.remark("a header that curl cannot send is left out");
            } else if value.trim_ascii().is_empty() {
                self.option("-H", format!("{name};"));
            } else {
                self.option("-H", format!("{name}: {value}"));
            }
        }
        let added_by_curl = [
            ("Accept", true),
            ("User-Agent", true),
            ("Content-Type", body_length > 0),
            ("Expect", body_length > EXPECT_THRESHOLD),
        ];
        for (name, added) in added_by_curl {
            if added && !request.portable_headers().any(|(own, _)| own.eq_ignore_ascii_case(name)) {
                self.option("-H", format!("{name}:"));
            }
        }
        if body_length == 0 && request.states_length() {
            self.option("-H", "Content-Length: 0");
        }
    }

    fn flag(&mut self, flag: &str) {
        self.text.extend([" ", flag]);
    }

    fn option(&mut self, flag: &str, value: impl AsRef<[u8]>) {
        let pieces: Vec<_> = value.as_ref().split(|&byte| byte == 0).collect();
        if pieces.len() > 1 {
            self.remark("%00 stands for NUL, which curl can send only in a body");
        }
        if !flag.is_empty() {
            self.flag(flag);
        }
        self.flag(&shell_word(&pieces.join(&b"%00"[..])));
    }

    fn remark(&mut self, remark: &'static str) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn finish(self) -> String {
        if self.remarks.is_empty() {
            return self.text;
        }
        format!("{} # {}", self.text, self.remarks.join(", and "))
    }
}

fn is_printable(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| matches!(byte, b' '..=b'~'))
}

/// One argument for a POSIX shell that holds exactly `bytes`, none of which is NUL.
pub fn shell_word(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if !bytes.is_empty() && bytes.iter().all(u8::is_ascii_alphanumeric) {
        text.into_owned()
    } else if is_printable(bytes) {
        format!("'{}'", text.replace('\'', r"'\''"))
    } else {
        // Command substitution drops final newlines, so those are written out.
        let newlines = bytes.iter().rev().take_while(|&&byte| byte == b'\n').count();
        let format = printf_format(&bytes[..bytes.len() - newlines]);
        format!("\"$(printf {format}){}\"", "\n".repeat(newlines))
    }
}

/// The quoted argument with which `printf` prints exactly `bytes`.
fn printf_format(bytes: &[u8]) -> String {
    let mut format = String::from("'");
    for (position, &byte) in bytes.iter().enumerate() {
        match byte {
            b'%' => format.push_str("%%"),
            b'\\' => format.push_str(r"\\"),
            b'\n' => format.push_str(r"\n"),
            b'\r' => format.push_str(r"\r"),
            b'-' if position == 0 => format.push_str(r"\055"),
            // An interactive shell may expand `!` even here, inside the outer double quotes.
            b' '..=b'~' if byte != b'\'' && byte != b'!' => format.push(byte.into()),
            _ => write!(format, r"\{byte:03o}").expect("a string takes any text"),
        }
    }
    format + "'"
}
