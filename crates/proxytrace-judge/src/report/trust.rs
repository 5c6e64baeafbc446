//! The table of `audit --ca`.
//!
//! ```text
//! authority CN=Example Corp CA,O=Example Corp
//!   SHA-256 5B:0C:…; valid until 2031-04-01
//!
//! who                   trusts it        its store
//! containerd (pid 812)  after a restart  /etc/ssl/certs/ca-certificates.crt and /etc/ssl/certs/
//! node                  no               only its built-in roots
//! ```

use proxytrace_core::{event::Standing, text::printable};

use super::{
    layout::{BOLD, colour},
    table::{self, TableCell},
};
use crate::diagnose::{AuthorityText, Severity, TrustRow, TrustTable};

const HEADINGS: [&str; 3] = ["who", "trusts it", "its store"];

pub fn render(trust: &TrustTable) -> String {
    let mut text = String::new();
    for authority in &trust.authorities {
        let subject = printable(&authority.subject);
        text += &format!("{BOLD}authority {subject}{BOLD:#}\n  {}\n", printable(&facts(authority)));
    }
    let mut rows = vec![HEADINGS.map(TableCell::plain).to_vec()];
    for row in &trust.consumers {
        let mut cells = cells(row).map(TableCell::plain);
        if row.needed && row.standing != Standing::Trusts {
            cells[1].style = colour(Severity::Warning);
        }
        rows.push(cells.to_vec());
    }
    format!("{text}\n{}\n", table::render(&rows))
}

pub fn facts(authority: &AuthorityText) -> String {
    let day = authority.expires.split('T').next().unwrap_or_default();
    let kind = if authority.root { "" } else { "; an intermediate" };
    format!("SHA-256 {}; valid until {day}{kind}", authority.fingerprint)
}

/// The heading, and a row for each consumer.
pub fn rows(trust: &TrustTable) -> impl Iterator<Item = [String; 3]> {
    [HEADINGS.map(str::to_owned)].into_iter().chain(trust.consumers.iter().map(cells))
}

fn cells(row: &TrustRow) -> [String; 3] {
    let answer = match row.standing {
        Standing::Trusts => "yes",
        Standing::AfterRestart => "after a restart",
        Standing::Lacks => "no",
        Standing::Unchecked => "checks nothing",
        Standing::Unknown => "unknown",
    };
    [row.name.clone(), answer.to_owned(), row.store.clone()]
}
