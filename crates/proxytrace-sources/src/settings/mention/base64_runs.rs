//! Finds the stretches of a text that may be base64, even if they are wrapped over several lines.

const SHORTEST_BASE64: usize = 20;
/// Encoders wrap base64 at 60 columns or more.
const WRAPPED_BASE64: usize = 60;

pub struct Run {
    pub first_line: u32,
    pub text: String,
}

#[derive(Default)]
pub struct Base64Runs {
    pub runs: Vec<Run>,
    /// The line before ended in a run that may go on.
    is_open: bool,
}

impl Base64Runs {
    pub fn add(&mut self, line: &str, number: u32) {
        let words = line.trim().split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
        let mut goes_on = self.is_open;
        for word in words {
            match self.runs.last_mut() {
                Some(run) if goes_on && !line.contains(':') => run.text.push_str(word),
                _ if word.len() >= SHORTEST_BASE64 => self.runs.push(Run { first_line: number, text: word.to_owned() }),
                _ => {}
            }
            goes_on = false;
            self.is_open = word.len() >= WRAPPED_BASE64 && word.len().is_multiple_of(4);
        }
    }
}
