//! `report --hosts`: the outside hosts that were needed, for a network team.
//!
//! ```text
//! HOST             PORT  ATTEMPTS               NEEDED BY
//! registry.k8s.io  443   4 allowed, 95 refused  containerd in containerd.service
//! ```

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use proxytrace_core::{
    target::Host,
    text::{count, list, printable},
};
use serde::Serialize;

use super::{Format, json, markdown, table};
use crate::analysis::{
    host_usage::{HostTotal, HostUsage, OutcomeCounts},
    hosts::OutsideHosts,
};

/// The forms that only this list has.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Export {
    Csv,
    Squid,
    Ticket,
}

#[derive(Serialize)]
struct HostRow<'a> {
    host: &'a Host,
    #[serde(flatten)]
    total: HostTotal,
}

#[derive(Serialize)]
struct HostList<'a> {
    hosts: Vec<HostRow<'a>>,
    warnings: &'a [String],
}

/// Why the list may be incomplete.
pub fn warnings(needs: &OutsideHosts) -> Vec<String> {
    let mut warnings = Vec::new();
    if needs.unseen > 0 {
        let connections = count(needs.unseen, "connection");
        warnings.push(format!("{connections} to the proxy showed no host, so the list may lack some"));
    }
    if needs.dropped > 0 {
        warnings.push(format!("the list may lack hosts: {} could not be counted", count(needs.dropped, "event")));
    }
    warnings
}

pub fn write(output: &mut dyn Write, needs: &OutsideHosts, format: Format, warnings: &[String]) -> io::Result<()> {
    let rows = needs.hosts.iter().map(|(host, need)| HostRow { host, total: need.total() });
    let text = match format {
        Format::Json | Format::Sarif | Format::Html => json::pretty(&HostList { hosts: rows.collect(), warnings })?,
        Format::Jsonl => rows.map(|row| json::line(&row)).collect(),
        _ if needs.hosts.is_empty() => String::new(),
        Format::Text => table::plain_rows(cells(needs)),
        Format::Markdown => markdown::table(cells(needs)),
    };
    output.write_all(text.as_bytes())
}

fn cells(needs: &OutsideHosts) -> impl Iterator<Item = [String; 4]> {
    let rows = needs.hosts.iter().flat_map(|(host, need)| {
        need.by_port.iter().map(move |(port, usage)| {
            let port = port.map_or("-".to_owned(), |port| port.to_string());
            [host.to_string(), port, attempt_counts(&usage.outcomes), list(&usage.needed_by, 3)]
        })
    });
    [["HOST", "PORT", "ATTEMPTS", "NEEDED BY"].map(str::to_owned)].into_iter().chain(rows)
}

fn attempt_counts(outcomes: &OutcomeCounts) -> String {
    let kinds = [
        (outcomes.allowed, "allowed"),
        (outcomes.refused, "refused"),
        (outcomes.undecided, "undecided"),
        (outcomes.direct, "direct"),
        (outcomes.direct_failed, "direct and failed"),
    ];
    let seen: Vec<String> =
        kinds.iter().filter(|(number, _)| *number > 0).map(|(number, label)| format!("{number} {label}")).collect();
    seen.join(", ")
}

fn joined(items: &BTreeSet<impl ToString>, separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

pub fn write_csv(output: &mut dyn Write, needs: &OutsideHosts) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(output);
    let headings =
        ["host", "ports", "allowed", "refused", "undecided", "direct", "direct_failed", "needed_by", "nodes"];
    writer.write_record(headings)?;
    for (host, need) in &needs.hosts {
        let total = need.total();
        let OutcomeCounts { allowed, refused, undecided, direct, direct_failed } = total.outcomes;
        let mut record = vec![host.to_string(), joined(&total.ports, " ")];
        record.extend([allowed, refused, undecided, direct, direct_failed].map(|number| number.to_string()));
        record.extend([joined(&total.needed_by, " | "), joined(&total.nodes, " ")]);
        writer.write_record(record.iter().map(|cell| without_formula(cell)))?;
    }
    writer.flush()
}

/// A spreadsheet runs a cell that starts with one of these signs, and in many locales it starts a cell at `;`.
fn without_formula(cell: &str) -> String {
    let cell = printable(cell).replace(';', "\\x3b");
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

pub fn write_acl(output: &mut dyn Write, needs: &OutsideHosts) -> io::Result<()> {
    writeln!(output, "# Any process on a traced node can put a host here, so read the list before you use it:")?;
    writeln!(output, "#   acl needed dstdomain -n \"/etc/squid/needed.acl\"")?;
    writeln!(output, "#   http_access allow needed")?;
    for section in [AclSection::Allowed, AclSection::Refused, AclSection::Undecided, AclSection::FailedDirect] {
        let mut hosts = needs
            .hosts
            .iter()
            .filter(|(host, need)| is_literal_for_squid(host) && AclSection::of(need) == Some(section))
            .peekable();
        if hosts.peek().is_some() {
            writeln!(output, "\n# {}", section.heading())?;
        }
        hosts.try_for_each(|(host, _)| writeln!(output, "{}", host.bracketed()))?;
    }
    for host in needs.hosts.keys().filter(|host| !is_literal_for_squid(host)) {
        writeln!(output, "# Left out, as it is no host name: {}", host.to_string().escape_default())?;
    }
    Ok(())
}

/// The groups of hosts in a Squid ACL.
#[derive(Clone, Copy, PartialEq)]
enum AclSection {
    Allowed,
    Refused,
    Undecided,
    FailedDirect,
}

impl AclSection {
    /// `None` for a host that was only ever reached direct, which needs nothing of the proxy.
    fn of(need: &HostUsage) -> Option<Self> {
        let OutcomeCounts { allowed, refused, undecided, direct, direct_failed } = need.total().outcomes;
        if allowed > 0 {
            Some(Self::Allowed)
        } else if refused > 0 {
            Some(Self::Refused)
        } else if undecided > 0 {
            Some(Self::Undecided)
        } else if direct_failed > 0 && direct == 0 {
            Some(Self::FailedDirect)
        } else {
            None
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Allowed => "The proxy allowed these.",
            Self::Refused => "The proxy refused these, perhaps on purpose.",
            Self::Undecided => "The proxy was asked for these, and nothing shows that it lets them through.",
            Self::FailedDirect => "The proxy never saw these: they were tried direct, and that failed.",
        }
    }
}

/// To Squid a leading dot stands for a whole domain, and a leading dash starts an option.
pub(super) fn is_literal_for_squid(host: &Host) -> bool {
    host.is_plain() && host.name().is_none_or(|name| !name.starts_with(['.', '-']))
}
