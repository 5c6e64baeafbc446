//! Stored traces. Those in `examples/` and `data/format-1/` must open in every later release.

use std::{fs, io::Write, path::PathBuf};

use flate2::{Compression, write::GzEncoder};
use proxytrace_judge::{
    judge,
    report::{Format, Layout, Report},
    trace::{self, anonymize::Anonymizer},
};
use proxytrace_lab::repository;

pub fn sample() -> String {
    fs::read_to_string(repository().join("tests/data/format-1/trace.jsonl")).unwrap()
}

pub fn report(bytes: &[u8]) -> Report {
    judge::recordings(trace::Loader::default().load(bytes, |_, _| {}).unwrap())
}

/// A report as a string, for 80 columns.
pub trait Render {
    fn render(&self, format: Format) -> String;
}

impl Render for Report {
    fn render(&self, format: Format) -> String {
        let mut bytes = Vec::new();
        self.write(&mut bytes, format, Layout::default()).unwrap();
        String::from_utf8(bytes).unwrap()
    }
}

fn refusal(bytes: &[u8]) -> String {
    format!("{:#}", trace::Loader::default().load(bytes, |_, _| {}).err().expect("it was accepted"))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn stored() -> Vec<PathBuf> {
    let files = ["examples", "tests/data/format-1"]
        .into_iter()
        .flat_map(|directory| fs::read_dir(repository().join(directory)).unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| path.to_string_lossy().contains(".jsonl")).collect()
}

/// `UPDATE=1` rewrites the file.
#[track_caller]
pub fn assert_file(path: &str, actual: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(repository().join(path), actual).unwrap();
    }
    assert_eq!(
        fs::read_to_string(repository().join(path)).unwrap(),
        actual,
        "{path}: if this is meant, run with UPDATE=1"
    );
}

#[test]
fn every_stored_trace_opens_whole_and_gives_its_findings() {
    for path in stored() {
        let report = report(&fs::read(&path).unwrap());
        assert_eq!(report.nodes[0].notices, [""; 0]);
        let name = path.file_prefix().unwrap().display();
        assert_file(
            &format!("tests/data/expected/{name}.txt"),
            &anstream::adapter::strip_str(&report.render(Format::Text)).to_string(),
        );
    }
    assert_file("tests/data/format-1/findings.json", &report(sample().as_bytes()).render(Format::Json));
    assert_file("tests/data/expected/trace.md", &report(sample().as_bytes()).render(Format::Markdown));
}

#[test]
fn every_stored_trace_can_be_anonymized() {
    for path in stored() {
        let mut anonymizer = Anonymizer::default();
        anonymizer.check(|| trace::open(&path)).unwrap();
        let mut text = String::new();
        anonymizer
            .each(trace::open(&path).unwrap(), |event| Ok(serde_json::to_string(&event).map(|line| text += &line)?))
            .unwrap();
        assert!(
            text.contains("\"anonymized\":true")
                && !["node1", "corp", "203.0.113."].iter().any(|name| text.contains(name)),
            "{}",
            path.display()
        );
    }
}

#[test]
fn the_schema_is_current() {
    assert_file("docs/trace.schema.json", &trace::schema());
}

#[test]
fn a_trace_survives_windows_and_editors() {
    let (sample, expected) = (sample(), report(sample().as_bytes()).render(Format::Json));
    let utf16: Vec<u8> = format!("\u{feff}{sample}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", sample.replace('\n', "\r\n\r\n")),
        format!("Creating debugging pod\n\n{}", sample.trim_end()),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, gzip(sample.as_bytes())]) {
        assert_eq!(report(&bytes).render(Format::Json), expected);
    }
}

#[test]
fn what_is_unknown_or_damaged_is_skipped_and_counted() {
    let edited = sample().replacen('\n', "\n{\"type\":\"weather\"}\n{\"type\":\"connection\",\"time\":\n", 1).replacen(
        "\"elapsed\":",
        "\"mood\":1,\"elapsed\":",
        2,
    );
    let edited = report(edited.as_bytes());
    assert_eq!(edited.findings(), report(sample().as_bytes()).findings());
    let notices = edited.nodes[0].notices.join("\n");
    assert!(
        notices.contains("1 unknown event and 2 unknown fields")
            && notices.contains("1 damaged line, the first at line 3"),
        "{notices}"
    );
}

#[test]
fn a_download_may_be_cut_anywhere() {
    for (bytes, header) in [(sample().into_bytes(), 300), (gzip(sample().as_bytes()), 400)] {
        let mut connections = 0;
        for length in (header..bytes.len() - 1).step_by(41) {
            let node = report(&bytes[..length]).nodes.remove(0);
            assert!(
                node.notices[0].contains("cut short") && node.counts.connections >= connections,
                "at {length}: {:?}",
                node.notices
            );
            connections = node.counts.connections;
        }
        assert!(connections > 0);
    }
}

#[test]
fn what_is_no_trace_or_past_a_limit_is_refused_by_name() {
    let header = sample().lines().next().unwrap().to_owned() + "\n";
    assert!(refusal(b"").contains("empty"));
    assert!(refusal(b"{\"findings\": []}\n").contains("not a proxytrace trace"));
    assert!(refusal(header.replace("\"version\":1", "\"version\":2").as_bytes()).contains("format version 2"));
    assert!(refusal((header.clone() + &"x".repeat(9 << 20)).as_bytes()).contains("8 MiB"));
    let blank_megabyte = gzip((" ".repeat(1 << 20) + "\n").as_bytes());
    assert!(
        refusal(&[gzip(header.as_bytes()), blank_megabyte.repeat(10_000)].concat())
            .contains("decompresses past the limit")
    );
}
