//! Parses one line of a trace, which a newer release may have written.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, ensure};
use proxytrace_core::event::{Event, FORMAT, FORMAT_VERSION};
use serde::{Deserialize, de::DeserializeOwned};

use super::unknown_values;

pub const NO_TRACE: &str = "it is not a proxytrace trace\nhelp: record one with `sudo proxytrace -w FILE`";

/// How much of a line this release does not know.
#[derive(Default)]
pub struct UnknownParts {
    pub fields: u64,
    pub values: u64,
}

/// The line's `type`.
pub fn kind_of(line: &[u8]) -> Option<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Tagged {
        r#type: String,
    }
    // Most lines are connections as the writer spells them, and this saves parsing those twice.
    if line.starts_with(br#"{"type":"connection","#) {
        return Some("connection".into());
    }
    if !line.starts_with(b"{") {
        return None;
    }
    let tagged: Tagged = serde_json::from_slice(line).ok()?;
    Some(tagged.r#type.into())
}

pub fn check_version(line: &[u8]) -> Result<()> {
    let header: serde_json::Value = serde_json::from_slice(line).map_err(|_| anyhow!(NO_TRACE))?;
    ensure!(header["format"] == FORMAT, NO_TRACE);
    let version = header["version"].as_u64().filter(|version| *version > 0);
    let version =
        version.context("its header's version is not a whole number\nhelp: use the file as it was recorded")?;
    ensure!(
        version <= u64::from(FORMAT_VERSION),
        "it is a trace of format version {version}, and this proxytrace reads up to version {FORMAT_VERSION}\nhelp: upgrade proxytrace"
    );
    Ok(())
}

/// Like [`parse`], and also takes a line with enum values that this release does not know.
pub fn parse_leniently(kind: &str, line: &[u8], unknown: &mut UnknownParts) -> serde_json::Result<Option<Event>> {
    if let Ok(event) = parse(kind, line, &mut unknown.fields) {
        return Ok(event);
    }
    let mut value = serde_json::from_slice(line)?;
    unknown.values = unknown_values::replace_unknown(&mut value);
    parse(kind, &serde_json::to_vec(&value)?, &mut unknown.fields)
}

/// `None` for an unknown kind.
fn parse(kind: &str, line: &[u8], unknown_fields: &mut u64) -> serde_json::Result<Option<Event>> {
    fn body<T: DeserializeOwned>(line: &[u8], unknown_fields: &mut u64) -> serde_json::Result<T> {
        let mut parser = serde_json::Deserializer::from_slice(line);
        let mut ignored = 0_u64;
        let value = serde_ignored::deserialize(&mut parser, |_| ignored += 1)?;
        // One of them is `type`.
        *unknown_fields = ignored.saturating_sub(1);
        parser.end()?;
        Ok(value)
    }
    Ok(Some(match kind {
        "header" => Event::Header(body(line, unknown_fields)?),
        "options" => Event::Options(body(line, unknown_fields)?),
        "node" => Event::Node(body(line, unknown_fields)?),
        "settings" => Event::Settings(body(line, unknown_fields)?),
        "process" => Event::Process(body(line, unknown_fields)?),
        "existing" => Event::Existing(body(line, unknown_fields)?),
        "connection" => Event::Connection(body(line, unknown_fields)?),
        "lookup" => Event::Lookup(body(line, unknown_fields)?),
        "lost" => Event::Lost(body(line, unknown_fields)?),
        "end" => Event::End(body(line, unknown_fields)?),
        "spec" => Event::Spec(body(line, unknown_fields)?),
        "counted" => Event::Counted(body(line, unknown_fields)?),
        "carried" => Event::Carried(body(line, unknown_fields)?),
        "clock" => Event::Clock(body(line, unknown_fields)?),
        "trust" => Event::Trust(body(line, unknown_fields)?),
        _ => return Ok(None),
    }))
}
