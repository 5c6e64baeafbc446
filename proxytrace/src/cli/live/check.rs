//! `proxytrace check`.

use anyhow::{Context, Result, anyhow, ensure};
use proxytrace_core::{
    dialect::{DIALECTS, Dialect, OF_TOOLS},
    proxy::{Variables, login},
    target::Url,
    text::{list, printable},
};
use proxytrace_judge::report::{Layout, text::BOLD};
use proxytrace_linux::collect::Spills;
use serde_json::json;

use super::whose;
use crate::cli::{
    args::Check,
    output::{Stream, terminal_layout},
};

pub fn run(args: &Check) -> Result<u8> {
    // The URL is not echoed: it may hold a password.
    let url: Url = args.url.parse().map_err(|problem| anyhow!("cannot read the URL\nhelp: {problem}"))?;
    ensure!(
        !args.client.iter().any(|name| name.starts_with("ruby")),
        "Ruby's route depends on what the name resolves to, and proxytrace asks no resolver\nhelp: watch it instead, with `sudo proxytrace --all -- COMMAND`"
    );
    let named = |name: &String| {
        let known = || list(DIALECTS.iter().chain(&OF_TOOLS).map(|dialect| dialect.names[0]), usize::MAX - 1);
        Dialect::named(name)
            .map(|dialect| {
                (
                    dialect.names.iter().find(|own| *own == name && own.contains('-')).unwrap_or(&dialect.names[0]),
                    dialect,
                )
            })
            .with_context(|| format!("no client is called {name}\nhelp: the clients are {}", known()))
    };
    let mut clients = args.client.iter().map(named).collect::<Result<Vec<_>>>()?;
    let (mut variables, whose) = whose::variables(args)?;
    mask_spills(&mut variables);
    if clients.is_empty() {
        let has_keys = |dialect: &&&Dialect| variables.iter().any(|key| key.is_key() && key.tool() == dialect.tool());
        let shown = DIALECTS.iter().chain(OF_TOOLS.iter().filter(has_keys));
        clients = shown.map(|dialect| (&dialect.names[0], *dialect)).collect();
    }
    let rows = clients.into_iter().map(|(name, dialect)| {
        let own = variables.iter().filter(|variable| !variable.is_key() || variable.tool() == dialect.tool());
        let own: Variables = own.cloned().collect();
        (*name, dialect.decide(&own, &url).route().name(), dialect.explain(&own, &url))
    });
    let text = if args.format == "json" {
        let clients: Vec<_> =
            rows.map(|(client, route, reason)| json!({"client": client, "route": route, "reason": reason})).collect();
        format!(
            "{:#}\n",
            json!({"url": url.to_string(), "environment": whose, "variables": variables.without_keys(), "clients": clients})
        )
    } else {
        let layout = terminal_layout(false);
        let whose = layout.paragraph("  ", "  ", &format!("with the variables of {whose}"));
        format!("{}\n{whose}\n{}", printable(&url.to_string()), table(rows.collect(), layout))
    };
    Stream::Stdout.deliver(&text).map(|()| 0)
}

/// Only the node's files can tell that a value ends in a piece of a password.
fn mask_spills(variables: &mut Variables) {
    if !variables.iter().any(|variable| login::may_be_cut(variable.value())) {
        return;
    }
    let mut spills = Spills::default();
    for settings in proxytrace_linux::node::survey::open().into_iter().flat_map(|survey| survey.read().settings) {
        spills.learn(&settings);
    }
    spills.mask_variables(variables);
}

/// Each client, its route and the reason, which wraps within its column.
fn table(rows: Vec<(&str, &str, String)>, layout: Layout) -> String {
    let width = rows.iter().map(|(client, ..)| client.len()).max().unwrap_or(0).max("client".len());
    let mut text = format!("{BOLD}{:width$}  route   why{BOLD:#}\n", "client");
    for (client, route, reason) in rows {
        let first = format!("{client:width$}  {route:6}  ");
        text += &layout.paragraph(&first, &" ".repeat(first.len()), &reason);
    }
    text
}
