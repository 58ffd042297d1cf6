//! Lines that look like frames, and that no language has read. A log with traces that we do not
//! understand must not pass for one without any.

use std::sync::LazyLock;

use regex::bytes::Regex;

#[derive(Default)]
pub struct UnreadFrames {
    count: u64,
    first_line: Option<u64>,
}

impl UnreadFrames {
    pub fn add(&mut self, line: u64) {
        self.count += 1;
        self.first_line = Some(self.first_line.map_or(line, |first| first.min(line)));
    }

    pub fn fault(&self) -> Option<(u64, String)> {
        let lines = match self.count {
            1 => "a line looks like a frame of a trace, and was".into(),
            count => format!("from here on, {count} lines look like frames of a trace, and were"),
        };
        Some((self.first_line?, format!("{lines} not understood, so defects may be missing")))
    }
}

pub fn looks_like_frame(text: &[u8]) -> bool {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        let file = r"[\w>-]\.[A-Za-z]\w{0,5}";
        // `a.lua:7: in`, `a.hs:7:3`, `(a.scala:7)`, `a.php(7)`, `"a.ml", line 7`, `a.pm line 7`
        let place =
            format!(r#"{file}(?::\d+(?:[:)]| in |$)|\(\d+[,)]|"?,? line \d+|:line \d+| \d+:\d+)"#);
        let start = r"(?:^[ \t#]|\t|  |[ !|]at |#011|File )";
        Regex::new(&format!("(?-u){start}.*{place}")).expect("a valid pattern")
    });
    // An address with a port looks like a place, and a quoted stack is a copy of a real one.
    let is_other =
        || ["://", "\\n' +"].iter().any(|it| memchr::memmem::find(text, it.as_bytes()).is_some());
    text.contains(&b'.') && FRAME.is_match(text) && !is_other()
}
