//! Text for pdfLaTeX, with no package and in any font encoding.

/// The accented letters that even the default encoding, OT1, can set.
const LETTERS: &str = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ\
    ĂăĆćČčĎďĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŤťŮůŰűŹźŻżŽž";

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        if c.is_ascii_alphanumeric() || c == ' ' {
            escaped.push(c);
            rest = &rest[1..];
            continue;
        }
        let formulas = [("χ²", r"$\chi^2$"), ("Â₁₂", r"$\hat{A}_{12}$")];
        if let Some((plain, formula)) = formulas.iter().find(|(plain, _)| rest.starts_with(plain)) {
            escaped += formula;
            rest = &rest[plain.len()..];
            continue;
        }
        rest = &rest[c.len_utf8()..];
        match symbol(c) {
            Some(command) => escaped += command,
            None if "#$%&_{}".contains(c) => escaped.extend(['\\', c]),
            // After `\\` these would be arguments, and two of the others would be a ligature.
            None if "[]*".contains(c) || ("-',".contains(c) && rest.starts_with(c)) => {
                escaped.extend(['{', c, '}']);
            }
            None if c.is_control() => escaped.push(' '),
            None if c.is_ascii() || LETTERS.contains(c) => escaped.push(c),
            None => escaped += &format!("{{[}}U+{:04X}{{]}}", u32::from(c)),
        }
    }
    escaped
}

fn symbol(c: char) -> Option<&'static str> {
    Some(match c {
        '\\' => r"\textbackslash{}",
        '<' => r"\textless{}",
        '>' => r"\textgreater{}",
        '|' => r"\textbar{}",
        '^' => r"\textasciicircum{}",
        '~' => r"\textasciitilde{}",
        '`' => r"\`{}",
        '"' => r"\texttt{\char34}",
        '“' => "``",
        '”' => "''",
        '–' => "--",
        '…' => r"\dots{}",
        '−' => r"\ensuremath{-}",
        '×' => r"$\times$",
        '≤' => r"$\le$",
        '∞' => r"$\infty$",
        '†' => r"$^\dagger$",
        _ => return None,
    })
}

/// The small print at the foot of a float.
pub fn note(text: &str) -> String {
    format!("\\parbox{{\\linewidth}}{{\\scriptsize {}}}\n", escape(text))
}

/// A float, across both columns of the page if it is wide.
pub fn float(kind: &str, wide: bool, body: &str) -> String {
    let star = if wide { "*" } else { "" };
    format!("\\begin{{{kind}{star}}}[tp]\n\\centering\n{body}\\end{{{kind}{star}}}%\n")
}
