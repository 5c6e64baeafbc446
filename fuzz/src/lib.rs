//! What the fuzz targets share: a planted password, and the checks that every output must pass.

use proxytrace_core::{
    event::{End, Event, Header, Mode, Options, Problem, Settings},
    text::{file_name, is_terminal_control},
};
use proxytrace_judge::{
    judge,
    report::{Format, Layout, Report},
    trace::Recording,
};
use proxytrace_sources::settings::{File, Files, Listing};

/// A target puts this password beside the fuzzer's input. No output may show it.
pub const PASSWORD: &str = "Pl4ntedPassw0rd";

/// A proxy's URL with the planted password.
pub fn planted_url() -> String {
    format!("http://alice:{PASSWORD}@proxy.corp.example:3128")
}

/// The case is ignored, because hosts are shown in lower case. A target skips an input that has the password itself.
pub fn has_password(bytes: &[u8]) -> bool {
    bytes.windows(PASSWORD.len()).any(|window| window.eq_ignore_ascii_case(PASSWORD.as_bytes()))
}

/// Puts `planted` in place of the text's first NUL, or at its end.
pub fn plant(text: &str, planted: &str) -> String {
    let (before, after) = text.split_once('\0').unwrap_or((text, ""));
    format!("{before}\n{planted}\n{after}")
}

/// A node that has only this file.
pub struct OneFile<'a> {
    pub path: &'a str,
    pub text: &'a str,
}

impl Files for OneFile<'_> {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        if path == self.path { Ok(Some(File::new(path, self.text, 0))) } else { Ok(None) }
    }

    fn list(&self, directory: &str) -> Listing {
        let name = file_name(self.path);
        let names = if self.path == format!("{directory}/{name}") { vec![name.to_owned()] } else { Vec::new() };
        Listing::new(names, None)
    }
}

/// Checks that each line has a position in its file, and then checks an audit of these settings.
pub fn check_settings(all: Vec<Settings>) {
    for line in all.iter().flat_map(|settings| &settings.assignments) {
        assert!(line.line >= 1 && line.column >= 1, "{} has no position", line.variable.name());
    }
    let options = Options { mode: Mode::Audit, ..Options::default() };
    let mut events = vec![Event::Header(Header::default()), Event::Options(options)];
    events.extend(all.into_iter().map(Event::Settings));
    events.push(Event::End(End::default()));
    check_events(events, Vec::new());
}

/// Checks that a trace of these events lacks the password and reads back, and then checks their report.
pub fn check_events(events: Vec<Event>, notices: Vec<String>) {
    for event in &events {
        let line = serde_json::to_string(event).unwrap();
        assert!(!has_password(line.as_bytes()), "an event has the password: {line}");
        if let Err(error) = serde_json::from_str::<Event>(&line) {
            panic!("an event does not read back ({error}): {line}");
        }
    }
    check_report(&judge::recordings(vec![Recording { model: events.into_iter().collect(), notices }]));
}

/// Checks that no format shows the password or controls a terminal, and that the JSON parses.
pub fn check_report(report: &Report) {
    for format in [Format::Text, Format::Markdown, Format::Json, Format::Sarif] {
        let mut bytes = Vec::new();
        report.write(&mut bytes, format, Layout::default()).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        assert!(!has_password(text.as_bytes()), "the report has the password: {text}");
        // Text has colour codes of its own.
        if format != Format::Text {
            assert!(
                !text.contains(|c| c != '\n' && is_terminal_control(c)),
                "the report has a control character: {text:?}"
            );
        }
        if matches!(format, Format::Json | Format::Sarif) {
            serde_json::from_str::<serde_json::Value>(&text).unwrap();
        }
    }
}
