//! `proxytrace doctor`.

use std::path::Path;

use anyhow::Result;

use super::{output::Stream, requirements};
use crate::{capture::Capture, diagnose::Severity, node::cgroup::Scope, report::text::colour, text::printable};

pub fn run(cgroup: Option<&Path>, verbosity: u8) -> Result<u8> {
    let mut checks: Vec<(&str, Result<String>)> =
        requirements::ALL.iter().map(|(name, check)| (*name, check())).collect();
    match Scope::find(cgroup) {
        Ok(scope) => {
            checks.push(("cgroup2", Ok(scope.path.display().to_string())));
            if checks.iter().all(|(_, result)| result.is_ok()) {
                checks.push(("capture", try_capture(&scope, cgroup.is_none(), verbosity)));
            }
        }
        Err(error) => checks.push(("cgroup2", Err(error))),
    }
    let lines = checks.iter().map(|(name, result)| {
        let (style, word, text) = match result {
            Ok(found) => (colour(Severity::Note), "ok", found.clone()),
            Err(error) => (colour(Severity::Error), "fail", format!("{error:#}")),
        };
        format!(
            "{style}{word:4}{style:#}  {name:9}  {}\n",
            text.lines().map(printable).collect::<Vec<_>>().join(&format!("\n{:17}", ""))
        )
    });
    let can_trace = checks.iter().all(|(_, result)| result.is_ok());
    let verdict = if can_trace { "proxytrace can trace here\n" } else { "proxytrace cannot trace here\n" };
    Stream::Stdout.deliver(&(lines.collect::<String>() + verdict))?;
    Ok(if can_trace { 0 } else { super::output::COULD_NOT })
}

fn try_capture(scope: &Scope, is_inside: bool, verbosity: u8) -> Result<String> {
    let mut capture = Capture::start(&scope.directory, verbosity, |line| _ = Stream::Stderr.write(line))?;
    let proof = if is_inside && capture.prove(|_, _| {})?.is_some() { ", and saw a test connection" } else { "" };
    let gap = if capture.sees_ipv6_routes { "" } else { "; IPv6 dials without a route will not be seen" };
    Ok(format!("the programs load{proof}{gap}"))
}
